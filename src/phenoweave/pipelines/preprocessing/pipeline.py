"""From the user's files to the cells that are learned from."""

from kedro.pipeline import Pipeline

from phenoweave.pipelines import modular, step
from phenoweave.pipelines.preprocessing import nodes


def create_pipeline() -> Pipeline:
    return modular(
        "preprocessing",
        whole=[step(nodes.check_inputs, "reference query bridge", "input_findings")],
        train=[
            step(
                nodes.filter_cells,
                "reference params:label label_table params:ignore_labels params:quality "
                "params:seed",
                "reference_cells quality_findings",
            )
        ],
        annotate=[
            step(nodes.flag_doublets, "query params:quality params:seed", "doublet_findings")
        ],
    )
