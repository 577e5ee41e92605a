"""Quality control, and the matching of a query's features to a reference's."""

from phenoweave.preprocessing.annotations import find_column
from phenoweave.preprocessing.doublets import flag_doublets
from phenoweave.preprocessing.filters import low_quality
from phenoweave.preprocessing.matching import FeatureMatch, match_features
from phenoweave.preprocessing.quality import filter_cells

__all__ = [
    "FeatureMatch",
    "filter_cells",
    "find_column",
    "flag_doublets",
    "low_quality",
    "match_features",
]
