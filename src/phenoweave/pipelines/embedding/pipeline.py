"""From cells to components."""

from kedro.pipeline import Pipeline

from phenoweave.pipelines import modular, step
from phenoweave.pipelines.embedding import nodes


def create_pipeline() -> Pipeline:
    return modular(
        "embedding",
        train=[
            step(
                nodes.embed_reference,
                "reference_cells bridge_cells params:annotator.classifier "
                "params:annotator.embedding params:embedding params:batch params:seed",
                "reference_embedding",
            ),
            step(
                nodes.estimate_study,
                "configurations splits study_labels reference_cells params:embedding params:study",
                "study_estimate",
            ),
            step(
                nodes.embed_replicates,
                "reference_cells splits configurations study_estimate params:embedding "
                "params:batch params:seed params:scheduler",
                "replicate_embeddings",
            ),
        ],
    )
