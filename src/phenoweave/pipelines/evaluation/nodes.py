"""Score the study's replicates, and judge the further modalities."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from phenoweave import evaluation
from phenoweave.core.cells import Source
from phenoweave.core.findings import Findings
from phenoweave.evaluation import PairedCalls, Verdict, transfer
from phenoweave.evaluation.grid import Configuration
from phenoweave.parameters.phenotype_space import PhenotypeOptions
from phenoweave.parameters.study import GridOptions, Study
from phenoweave.pipelines.preprocessing.nodes import Names
from phenoweave.preprocessing import find_column, has_column

Partitions = dict[str, Callable[[], Any]]


def examine_embeddings(
    embeddings: Partitions,
    labels: pd.DataFrame,
    configurations: list[Configuration],
    study: Study,
    seed: int,
) -> tuple[pd.DataFrame, Findings]:
    """Measure how well each embedding separates the types. Only the full study does this.

    Parameters
    ----------
    embeddings
        A loader for each replicate's embedding.
    labels
        The study's labels: one row per reference cell.
    configurations
        The embeddings and classifiers that the study compares.
    study
        ``quick`` or ``full``.
    seed
        The random seed.

    Returns
    -------
    silhouettes : pandas.DataFrame
        The silhouette widths of each replicate.
    findings : Findings
        UMAP coordinates, and each modality's contribution.
    """
    embedded = _loaded(embeddings) if study == "full" else []
    sets = configurations[0].modality_sets
    silhouettes = evaluation.measure_silhouettes(embedded, labels, sets, seed=seed)
    umaps = evaluation.map_embeddings(embedded, labels, sets, seed=seed)
    return silhouettes, umaps | evaluation.modality_contributions(embedded, labels, seed=seed)


def score_replicates(
    predictions: Partitions, silhouettes: pd.DataFrame
) -> tuple[pd.DataFrame, Findings]:
    """Score each replicate's predictions.

    Parameters
    ----------
    predictions
        A loader for each replicate's predictions.
    silhouettes
        The silhouette widths of each replicate, which may be empty.

    Returns
    -------
    metrics : pandas.DataFrame
        The rows of ``metrics.csv``.
    findings : Findings
        Their medians and quartiles.
    """
    predicted = _loaded(predictions)
    metrics = evaluation.score_replicates(predicted, silhouettes)
    return metrics, evaluation.summarise_study(predicted, metrics)


def cross_validate_annotator(
    cells: Source,
    labels: pd.DataFrame,
    label: Names | None,
    batch: str | None,
    options: GridOptions,
    seed: int,
) -> PairedCalls:
    """Call held-out cells with the default annotator, with and without each further modality.

    Parameters
    ----------
    cells
        The reference.
    labels
        Each cell's label, group and sampling weight.
    label
        None if the labels were derived.
    batch
        The column of batches.
    options
        The study's settings.
    seed
        Seeds the folds.

    Returns
    -------
    PairedCalls
        Empty for one modality, or with the paper's procedure.
    """
    if len(cells.features) < 2 or options.verdict == "paper":
        return PairedCalls()
    batch = batch if has_column(cells.obs, batch) else None  # it may be the query's alone
    return evaluation.cross_validate_annotator(
        cells.take(),
        labels,
        split_counts=not label or "derived" in labels or options.labels_from == "all",
        batches=find_column(cells.obs, batch).to_numpy() if batch else None,
        seed=seed,
    )


def reach_verdict(
    calls: PairedCalls,
    predictions: Partitions,
    labels: pd.DataFrame,
    cells: Source,
    label: Names | None,
    options: GridOptions,
) -> tuple[Verdict, Findings]:
    """Judge whether each further modality was worth having.

    Parameters
    ----------
    calls
        The annotator's held-out calls.
    predictions
        The replicates of the paper's grid.
    labels
        Each cell's label, group and sampling weight.
    cells
        The reference.
    label
        None if the labels were derived.
    options
        The study's settings.

    Returns
    -------
    verdict : Verdict
        The answer.
    findings : Findings
        Its table, and the gains for the tracker.
    """
    verdict = evaluation.reach_verdict(
        calls,
        _loaded(predictions),
        labels,
        options,
        modalities=list(cells.features),
        derived=not label or "derived" in labels,
        simulated=cells.simulated,
    )
    gains = {
        f"gain from {row.modalities.partition('+')[2]}": row.gain
        for row in verdict.overall.itertuples()
    }
    tables = {"verdict": verdict.effects} if verdict else {}
    return verdict, Findings(tables, metrics=gains, notes=verdict.notes)


def _loaded(partitions: Partitions) -> list[Any]:
    return [load() for load in partitions.values()]


def benchmark_transfer(
    reference: Source,
    labels: pd.DataFrame,
    bridge: Source,
    label_groups: pd.DataFrame,
    gene_regions: pd.DataFrame,
    designs: list[str],
    options: PhenotypeOptions,
    batch: str | None,
    adapt: bool,
    seed: int,
) -> Findings:
    """Benchmark label transfer with each batch as the reference or the bridge, if asked.

    Parameters
    ----------
    reference
        The reference's cells that passed quality control.
    labels
        One row per reference cell, and one column per label layer.
    bridge
        The paired cells; none in a run without a bridge.
    label_groups
        The user's table of labels that count as one, which may be empty.
    gene_regions
        Genes with their coordinates, which may be empty.
    designs
        The value of ``analyses.benchmarks``.
    options
        The ``phenotypes.`` settings.
    batch
        The column of samples or donors, if any.
    adapt
        Whether to estimate and remove the shift between platforms.
    seed
        The random seed.

    Returns
    -------
    Findings
        The scores of each design; empty if none was asked for.
    """
    return transfer.benchmark_transfer(
        reference,
        labels,
        tuple(designs),
        options,
        batch=batch,
        bridge=bridge,
        label_groups=label_groups,
        regions=gene_regions,
        adapt=adapt,
        seed=seed,
    )
