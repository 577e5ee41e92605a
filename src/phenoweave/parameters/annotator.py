"""Options of the delivered model."""

from phenoweave.parameters.base import Options


class AnnotatorOptions(Options):
    """The delivered classifier, and how it states its uncertainty."""
