"""Quality control, and the matching of a query's features to a reference's."""

from phenoweave.preprocessing.annotations import UNASSIGNED, find_column
from phenoweave.preprocessing.doublets import flag_doublets
from phenoweave.preprocessing.filters import low_quality
from phenoweave.preprocessing.matching import FeatureMatch, match_features, match_modalities
from phenoweave.preprocessing.quality import filter_cells, stands_for

__all__ = [
    "UNASSIGNED",
    "FeatureMatch",
    "filter_cells",
    "find_column",
    "flag_doublets",
    "low_quality",
    "match_features",
    "match_modalities",
    "stands_for",
]
