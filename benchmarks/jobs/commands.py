"""Whole commands through each interface, from a few thousand cells to a million."""

import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from benchmarks.inputs import repeated, simulated
from benchmarks.job import Job, Trial
from benchmarks.jobs.reading import anndata_read

KEDRO = (Path(sys.executable).with_name("kedro"), "run")
INSTALLED = (Path(sys.executable).with_name("phenoweave"),)
MANY = {"small": 100_000, "large": 1_000_000}
PAPER_SHAPE = {"simulation.cells": 10_000, "simulation.genes": 36_000, "simulation.peaks": 108_000}

SCRIPT = """
import sys, phenoweave as pw
reference, query, out = map(str, sys.argv[1:])
reference, query = pw.read(reference), pw.read(query)
pw.Annotator().fit(reference, label="cell_type").predict(query).to_csv(out + "/annotations.csv")
pw.PhenotypeSpace().fit(reference, label="cell_type").transform(query).to_csv(out + "/scores.csv")
"""

# The least that a tracked Kedro project does: one node, one MLflow run.
EMPTY_PROJECT = {
    "pyproject.toml": (
        '[tool.kedro]\npackage_name = "empty"\nproject_name = "empty"\n'
        'kedro_init_version = "1.7.0"\n'
    ),
    "conf/base/catalog.yml": "",
    "conf/base/parameters.yml": "",
    "conf/local/.gitkeep": "",
    "src/empty/__init__.py": "",
    "src/empty/settings.py": """
import os
os.environ.update(KEDRO_DISABLE_TELEMETRY="true", MLFLOW_DISABLE_TELEMETRY="true")
DISABLE_HOOKS_FOR_PLUGINS = ("kedro-viz",)
""",
    "src/empty/pipeline_registry.py": """
from kedro.pipeline import Node, Pipeline

def track():
    import mlflow
    mlflow.set_tracking_uri("sqlite:///mlflow.db")
    with mlflow.start_run():
        return mlflow.log_param("key", 1)

def register_pipelines():
    return {"__default__": Pipeline([Node(track, None, "logged")])}
""",
}


def flags(trial: Trial, name: str, pipelines: str = "__default__", **params: object) -> list[str]:
    """A run in the workspace of this name, tracked in the scratch folder."""
    store = f"sqlite:///{trial.scratch}/mlflow.db"
    params |= {"workspace": trial.scratch / name, "tracking.uri": store}
    return ["--pipelines", pipelines, "--params", ",".join(f"{k}={v}" for k, v in params.items())]


def fresh(trial: Trial, name: str = "run") -> str:
    """An empty workspace, so that no partition is reused."""
    shutil.rmtree(trial.scratch / name, ignore_errors=True)
    return name


def trained(trial: Trial) -> Path:
    """A saved model of 10,000 cells. Making it also makes the tracking store."""
    model = trial.scratch / f"trained-{trial.seed}" / "results" / "model.phenoweave"
    if not model.exists():
        reference = repeated(trial, "reference", 10_000)
        run = flags(trial, model.parents[1].name, "train", reference=reference, label="cell_type")
        replace(trial).command(*KEDRO, *run)
    return model


def accuracy(table: Path, query: Path) -> dict[str, float]:
    import anndata
    import h5py
    import pandas as pd
    from sklearn.metrics import f1_score

    with h5py.File(query) as file:
        truth = anndata.io.read_elem(file["obs/cell_type"])
    called = pd.read_csv(table, usecols=["best_label"])["best_label"]
    return {"macro F1": f1_score(truth, called, labels=truth.categories, average="macro")}


def main_job(trial: Trial, command: tuple) -> dict[str, float]:
    trained(trial)
    query = simulated(trial, "query")
    run = flags(trial, fresh(trial), reference=simulated(trial), label="cell_type", query=query)
    trial.command(*command, *run)
    return accuracy(trial.scratch / "run/results/annotations.csv", query)


def through_kedro(trial: Trial) -> dict[str, float]:
    return main_job(trial, KEDRO)


def through_the_command(trial: Trial) -> dict[str, float]:
    return main_job(trial, INSTALLED)


def through_python(trial: Trial) -> dict[str, float]:
    query = simulated(trial, "query")
    trial.command(sys.executable, "-c", SCRIPT, simulated(trial), query, trial.scratch)
    return accuracy(trial.scratch / "annotations.csv", query)


def annotate(
    trial: Trial, count: int, command: tuple = KEDRO, **params: object
) -> dict[str, float]:
    model, query = trained(trial), repeated(trial, "query", count)
    trial.command(
        *command, *flags(trial, fresh(trial), "annotate", model=model, query=query, **params)
    )
    return accuracy(trial.scratch / "run/results/annotations.csv", query)


def annotate_few(trial: Trial) -> dict[str, float]:
    return annotate(trial, 3_000)


def annotate_few_installed(trial: Trial) -> dict[str, float]:
    return annotate(trial, 3_000, INSTALLED)


def empty_run(trial: Trial) -> dict[str, float]:
    project = trial.scratch / "empty"
    for name, text in EMPTY_PROJECT.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text)
    subprocess.run(KEDRO, cwd=project, check=True, capture_output=True)  # makes the store
    trial.command(*KEDRO, folder=project)
    return {}


def annotate_many(trial: Trial) -> dict[str, float]:
    return annotate(trial, MANY[trial.size], **{"outputs.annotated_copy": False})


def annotate_many_with_copy(trial: Trial) -> dict[str, float]:
    return annotate(trial, MANY[trial.size])


def read_many(trial: Trial) -> dict[str, float]:
    return anndata_read(trial, MANY[trial.size])


def train_on_many(trial: Trial) -> dict[str, float]:
    trained(trial)
    query = repeated(trial, "query", 3_000)
    reference = repeated(trial, "reference", MANY[trial.size] // 2)
    run = flags(trial, fresh(trial), reference=reference, label="cell_type", query=query)
    trial.command(*KEDRO, *run)
    return accuracy(trial.scratch / "run/results/annotations.csv", query)


def each_pipeline(trial: Trial) -> dict[str, float]:
    from phenoweave.pipelines import PIPELINES

    trained(trial)
    count = MANY[trial.size] // 20
    inputs = {"simulation.cells": count, "simulation.query_cells": count, "seed": trial.seed}
    name = fresh(trial)
    return {
        f"{pipeline} s": trial.command(*KEDRO, *flags(trial, name, pipeline, **inputs))
        for pipeline in PIPELINES
    }


def simulated_run(trial: Trial, **params: object) -> dict[str, float]:
    import pandas as pd

    trained(trial)
    shape = PAPER_SHAPE if trial.size == "large" else {}
    trial.command(*KEDRO, *flags(trial, fresh(trial), seed=trial.seed, **shape, **params))
    overall = pd.read_csv(trial.scratch / "run/results/tables/verdict.csv").iloc[0]
    return {"macro F1, RNA": overall["baseline_f1"], "with ATAC": overall["f1"]}


def quick_study(trial: Trial) -> dict[str, float]:
    return simulated_run(trial)


def full_study(trial: Trial) -> dict[str, float]:
    replicates = 2 if trial.size == "large" else 10
    scores = simulated_run(trial, study="full", **{"grid.replicates": replicates})
    return scores | {"replicates": replicates}


JOBS = {
    "main_job": Job(
        "Train, annotate and score, whole command: `kedro run`",
        through_kedro,
        {
            "the installed command": through_the_command,
            "Python, no study or report": through_python,
        },
    ),
    "annotate_few": Job(
        "Annotate 3,000 cells with a saved model, whole command",
        annotate_few,
        {"the installed command": annotate_few_installed, "an empty tracked run": empty_run},
        sizes=("small",),
    ),
    "annotate_many": Job(
        "Annotate 100,000 or 1,000,000 compressed cells, whole command",
        annotate_many,
        {"with the annotated copy": annotate_many_with_copy, "anndata, reading only": read_many},
    ),
    "train_on_many": Job("The whole job from 50,000 or 500,000 reference cells", train_on_many),
    "each_pipeline": Job("Each pipeline alone, on 5,000 or 50,000 unlabelled cells", each_pipeline),
    "quick_study": Job("The default run, no labels: built-in or the paper's size", quick_study),
    "full_study": Job("The same with `study=full`", full_study),
}
