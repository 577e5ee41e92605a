"""Options of the phenotype space and its analyses."""

from phenoweave.parameters.base import Options


class PhenotypeOptions(Options):
    """The regression from features to phenotypes."""


class AnalysisOptions(Options):
    """Further analyses in phenotype space. None runs unless it is asked for."""
