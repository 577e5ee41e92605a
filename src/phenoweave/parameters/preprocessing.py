"""Options of reading and quality control."""

from phenoweave.parameters.base import Options


class ReadOptions(Options):
    """How a file is read, where it does not say so itself."""


class QualityOptions(Options):
    """Which reference cells are kept."""
