"""The six pipelines, the whole job, and its ``train`` and ``annotate`` slices."""

from importlib import import_module

from kedro.pipeline import Pipeline

from phenoweave.pipelines import PIPELINES


def register_pipelines() -> dict[str, Pipeline]:
    """Every name that ``--pipelines`` takes."""
    six = {
        name: import_module(f"phenoweave.pipelines.{name}.pipeline").create_pipeline()
        for name in PIPELINES
    }
    whole = Pipeline(six.values())
    slices = {name: whole.only_nodes_with_tags(name) for name in ("train", "annotate")}
    return {"__default__": whole, **six, **slices}
