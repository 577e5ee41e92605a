"""What the study compares: its configurations, and its two levels of labels."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from phenoweave.cells import Scale
from phenoweave.embedding import find_method
from phenoweave.parameters.study import GridOptions, Study
from phenoweave.preprocessing import find_column
from phenoweave.state import stored
from phenoweave.supervised_annotation.classifiers import CLASSIFIERS

LEVELS = ("fine", "coarse")


@stored
@dataclass(frozen=True)
class Configuration:
    """An embedding and a classifier, tried on each set of modalities. The first is the baseline."""

    embedding: str
    classifier: str
    modality_sets: tuple[tuple[str, ...], ...]
    tune: bool


def list_configurations(
    study: Study, options: GridOptions, scales: Mapping[str, Scale]
) -> list[Configuration]:
    """Every embedding with every classifier, for a reference whose modalities have ``scales``."""
    full = study == "full"
    counted = all(scale == "counts" for scale in scales.values())
    embeddings = options.embeddings or (("linear", "scvi") if full and counted else ("linear",))
    classifiers = options.classifiers or (tuple(CLASSIFIERS) if full else ("logistic",))
    for name in embeddings:
        find_method(name)
    first, *further = scales
    sets: list[tuple[str, ...]] = [(first,), *((first, other) for other in further)]
    if options.each_alone:
        sets += [(other,) for other in further]
    return [
        Configuration(embedding, classifier, tuple(sets), tune=full)
        for embedding in dict.fromkeys(embeddings)
        for classifier in dict.fromkeys(classifiers)
    ]


def study_labels(
    labels: pd.DataFrame,
    obs: pd.DataFrame,
    options: GridOptions,
    *,
    hierarchy: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """Each cell's ``fine`` label and, where there is one, its ``coarse`` label and its ``group``.

    A cell without a coarse label keeps its fine one, so that both levels use the same cells.
    """
    fine = labels.iloc[:, 0].astype(object).reset_index(drop=True)
    table = pd.DataFrame({"fine": fine})
    coarse = None
    if options.coarse:
        coarse = find_column(obs, options.coarse, key="grid.coarse")
    elif hierarchy is not None and len(hierarchy):
        coarse = fine.map(dict(zip(hierarchy.iloc[:, 0], hierarchy.iloc[:, 1], strict=True)))
    elif "lineage" in labels.columns[1:]:
        coarse = labels["lineage"]
    if coarse is not None:
        named = coarse.astype(object).reset_index(drop=True).map(str, na_action="ignore")
        merged = named.where(named.notna() & fine.notna(), fine)
        if 1 < merged.nunique() < fine.nunique():
            table["coarse"] = merged
    if options.hold_out:
        groups = find_column(obs, options.hold_out, key="grid.hold_out")
        table["group"] = pd.factorize(groups, use_na_sentinel=False)[0]
    return table
