"""The phenotype space pipeline."""
