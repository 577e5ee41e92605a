"""Quality control, and the matching of a query's features to a reference's."""

from phenoweave.preprocessing.first import FeatureMatch, filter_cells, find_column, low_quality, match_features

__all__ = ["FeatureMatch", "filter_cells", "find_column", "low_quality", "match_features"]
