"""Options of the modality study."""

from phenoweave.parameters.base import Options


class GridOptions(Options):
    """The configurations, replicates and margin of the study."""
