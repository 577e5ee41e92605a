"""The six Kedro pipelines: wiring and thin nodes."""

from collections.abc import Callable, Iterable
from typing import Any

from kedro.pipeline import Node, Pipeline

PIPELINES = (
    "preprocessing",
    "labelling",
    "embedding",
    "supervised_annotation",
    "phenotype_space",
    "evaluation",
)


def step(function: Callable[..., Any], inputs: str, outputs: str) -> Node:
    """A node named after its function. Datasets are separated by spaces."""
    made = outputs.split()
    return Node(function, inputs.split(), made if made[1:] else made[0], name=function.__name__)


def modular(
    name: str,
    *,
    train: Iterable[Node] = (),
    annotate: Iterable[Node] = (),
    both: Iterable[Node] = (),
    whole: Iterable[Node] = (),
) -> Pipeline:
    """A pipeline that folds up in kedro-viz, its nodes tagged by slice. ``whole`` is in neither."""
    nodes = [
        *(node.tag("train") for node in train),
        *(node.tag("annotate") for node in annotate),
        *(node.tag(["train", "annotate"]) for node in both),
        *whole,
    ]
    return Pipeline(nodes, namespace=name, prefix_datasets_with_namespace=False)
