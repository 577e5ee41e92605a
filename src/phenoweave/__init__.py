"""Cell-type annotation and continuous phenotyping of single-cell multi-omics data."""
