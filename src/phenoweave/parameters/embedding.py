"""Options of the embeddings."""

from typing import Literal

from pydantic import PositiveInt

from phenoweave.parameters.base import Options

PAPER_COMPONENTS = 35


class EmbeddingOptions(Options):
    """How each modality is embedded."""

    components: PositiveInt | None = None
    """Dimensions per modality. If not set: the paper's 35, or all of a ready-made embedding."""

    variable_features: PositiveInt = 2000
    """How many of the most variable genes PCA reads."""

    training: Literal["fast", "stock"] = "fast"
    """How scVI is trained. `stock` is scvi-tools' own model and schedule, as in the paper."""

    epochs: PositiveInt | None = None
    """Passes over the cells for scVI and its relatives. If not set, it follows from their number."""

    device: Literal["auto", "cpu"] = "auto"
    """Where networks are trained. `auto` takes a CUDA GPU if there is one."""

    @property
    def dimensions(self) -> int:
        """The size of an embedding that is fitted here."""
        return self.components or PAPER_COMPONENTS
