"""From the reference's cells to its labels and the study's splits."""

from kedro.pipeline import Pipeline

from phenoweave.pipelines import modular, step
from phenoweave.pipelines.labelling import bridge, nodes


def create_pipeline() -> Pipeline:
    return modular(
        "labelling",
        train=[
            step(
                nodes.find_components,
                "reference_cells params:label params:labelling params:seed",
                "clustering_components",
            ),
            step(
                nodes.cluster_cells,
                "clustering_components reference_cells params:batch params:labelling params:seed",
                "clusters",
            ),
            step(
                nodes.label_cells,
                "reference_cells params:label label_table params:ignore_labels clusters markers "
                "overrides params:labelling params:seed",
                "labels reference_labels labelling_findings",
            ),
            step(
                nodes.draw_replicates,
                "labels reference_cells hierarchy params:study params:grid params:seed",
                "study_labels splits configurations",
            ),
            *bridge.NODES,
        ],
    )
