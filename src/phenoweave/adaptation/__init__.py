"""A reference's bounded summary, and its adaptation to a query's platform and composition."""

from phenoweave.adaptation.classification import SampleAdaptation, classify
from phenoweave.adaptation.query import WHOLE_QUERY, Adaptation, adapt_to_query, sample_names
from phenoweave.adaptation.summary import ReferenceSummary, summarise_reference

__all__ = [
    "WHOLE_QUERY",
    "Adaptation",
    "ReferenceSummary",
    "SampleAdaptation",
    "adapt_to_query",
    "classify",
    "sample_names",
    "summarise_reference",
]
