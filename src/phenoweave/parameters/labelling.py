"""Options of derived labels."""

from phenoweave.parameters.base import Options


class LabellingOptions(Options):
    """How labels are derived when the reference has none."""
