"""The report's end: every automatic decision, a methods paragraph, settings and versions."""

import platform
from collections.abc import Sequence
from importlib.metadata import version

import pandas as pd

from phenoweave.evaluation.wording import configuration_title, modalities_title
from phenoweave.parameters.job import Job, changed_settings, file_keys
from phenoweave.report.blocks import Section, Table
from phenoweave.report.first_screen import file_name
from phenoweave.report.rendering import Chapter
from phenoweave.supervised_annotation import AnnotationModel

LIBRARIES = "phenoweave kedro anndata scanpy muon scvi-tools scikit-learn scipy numpy pandas"


def decisions_section(chapters: Sequence[Chapter]) -> Section:
    """What was decided without being asked."""
    notes = list(dict.fromkeys(note for chapter in chapters for note in chapter.notes))
    table = Table(pd.DataFrame({"decision": notes}), "Choices that the run made for itself")
    return Section("Automatic decisions", [table] if notes else [])


def methods_section(job: Job, model: AnnotationModel, *, scored: bool) -> Section:
    """A paragraph to adapt for a paper, and what it takes to repeat the run."""
    files = {*file_keys(), "label"}
    settings = [
        (key, file_name(value) if key in files and isinstance(value, str) else str(value))
        for key, value in changed_settings(job).items()
    ]
    versions = [(name, version(name)) for name in LIBRARIES.split()]
    versions.append(("Python", platform.python_version()))
    blocks: list[str | Table] = [" ".join(_sentences(job, model, scored=scored))]
    if settings:
        changed = pd.DataFrame(settings, columns=["key", "value"])
        blocks.append(Table(changed, "Settings that differ from their defaults"))
    blocks.append(Table(pd.DataFrame(versions, columns=["software", "version"]), "Versions"))
    return Section("Methods", blocks)


def _sentences(job: Job, model: AnnotationModel, *, scored: bool) -> list[str]:
    options, modalities = model.options, modalities_title("+".join(model.summary.assays))
    classifier = "linear discriminants of marker features"
    if model.configured:
        classifier = configuration_title(options.embedding, options.classifier)
    origin = "simulated" if model.simulated else "labelled"
    said = [
        f"Cells were annotated with phenoweave {version('phenoweave')} (seed {job.seed}), from "
        f"{model.summary.sizes.sum():,} {origin} cells or samples of {len(model.summary.types)} "
        f"types, measured in {modalities}."
    ]
    if not job.model and not job.label:
        said.append(
            "Reference labels were derived by Leiden clustering of a weighted nearest-neighbour "
            "graph (Hao et al. 2021), and each cluster was named by its marker genes."
        )
    if job.bridge:
        said.append("Labels were carried to that modality through a paired data set.")
    said.append(f"Types were called by {classifier}, calibrated on held-out reference cells.")
    if (job.query or job.simulated) and job.adapt and not model.configured:
        said.append(
            "The model was adapted to the query's platform and composition, without any labels."
        )
    if scored:
        said.append("Continuous phenotype scores follow Φ-Space (Mao et al., Genome Biology 2025).")
    if not job.model:
        said.append(
            f"Accuracy was assessed on {job.grid.replicates} bootstrap replicates with "
            "out-of-bag tests, after Gill et al. (BMC Bioinformatics 2025)."
        )
    return said
