"""Options of the embeddings."""

from phenoweave.parameters.base import Options


class EmbeddingOptions(Options):
    """How each modality is embedded."""
