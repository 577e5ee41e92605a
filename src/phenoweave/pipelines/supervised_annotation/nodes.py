"""Fit the delivered model and annotate the query; classify the study's replicates."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import pandas as pd

from phenoweave import annotator
from phenoweave.annotator import AnnotationModel
from phenoweave.bridge.model import fit_on_bridge
from phenoweave.conditions import sample_column
from phenoweave.core.cells import Source
from phenoweave.core.state import fingerprint
from phenoweave.embedding import ReplicateEmbedding, fit_embedding
from phenoweave.estimators import models
from phenoweave.estimators.models import Adapted, Model
from phenoweave.evaluation.grid import Configuration
from phenoweave.evaluation.replicates import Predictions, classify_replicate
from phenoweave.parameters.annotator import AnnotatorOptions
from phenoweave.parameters.embedding import EmbeddingOptions
from phenoweave.pipelines.replicates import Finished, Progress, compute_missing
from phenoweave.preprocessing import find_column, has_column
from phenoweave.preprocessing.annotations import holds_derived_labels


def fit_annotator(
    reference: Source,
    labels: pd.DataFrame,
    bridge: Source,
    bridge_labels: pd.DataFrame,
    hierarchy: pd.DataFrame,
    derived_labels: pd.DataFrame,
    label_table: pd.DataFrame,
    options: AnnotatorOptions,
    embedding_options: EmbeddingOptions,
    batch: str | None,
    seed: int,
) -> AnnotationModel:
    """Fit the annotator on the reference or, if there is a bridge, on its labelled cells.

    Parameters
    ----------
    reference
        The reference's cells that passed quality control.
    labels
        One row per reference cell, and one column per label layer.
    bridge
        The labelled cells of the bridge; none in a run without one.
    bridge_labels
        The labels that the bridge's cells were given.
    hierarchy
        The user's table of types and parents, which may be empty.
    derived_labels
        The evidence for derived labels; empty if labels were given.
    label_table
        The labels, if they were given as a table. It may be an edited copy of derived ones.
    options
        The ``annotator.`` settings.
    embedding_options
        The ``embedding.`` settings, which the default classifier does not use.
    batch
        The column of samples or donors, if any.
    seed
        The random seed.

    Returns
    -------
    AnnotationModel
        The model, still without a phenotype space.
    """
    batch = batch if has_column(reference.obs, batch) else None  # it may be the query's alone
    cells, batch = (bridge.take(), None) if len(bridge) else (reference.take(), batch)
    embedding = None  # the default annotator reads marker features
    if options.classifier != "discriminant":
        embedding = fit_embedding(
            cells, options.embedding, embedding_options, seed=seed, batch=batch
        )
    if len(bridge):
        model = fit_on_bridge(
            cells, bridge_labels, options, embedding=embedding, hierarchy=hierarchy, seed=seed
        )
    else:
        model = annotator.fit_annotator(
            cells,
            labels,
            options,
            embedding=embedding,
            batch=batch,
            hierarchy=hierarchy,
            seed=seed,
        )
    return replace(model, derived=not derived_labels.empty or holds_derived_labels(label_table))


def adapt_model(
    model: Model,
    query: Source,
    adapt: bool,
    batch: str | None,
    query_batch: str | None,
    condition: str | None,
) -> Adapted:
    """Match the query's features, and estimate each sample's shift and composition.

    Parameters
    ----------
    model
        The fitted model.
    query
        The cells to annotate; none in a run without a query.
    adapt
        Whether to estimate and remove the shift between platforms.
    batch
        The column of samples or donors, if any.
    query_batch
        The query's column of samples, if it has another name.
    condition
        The query's column of conditions, which stand in for samples if it has none.

    Returns
    -------
    Adapted
        What the model needs in order to annotate this query.
    """
    if query_batch and len(query):
        find_column(query.obs, query_batch, key="query_batch")
    samples = sample_column(query.obs, query_batch or batch, condition)
    return models.adapt_model(model, query, adapt=adapt, batch=samples)


def annotate_query(
    model: Model,
    adaptation: Adapted,
    query: Source,
    options: AnnotatorOptions,
    scheduler: str | None,
) -> pd.DataFrame:
    """Give each query cell a label, a confidence and a status.

    Parameters
    ----------
    model
        The fitted model.
    adaptation
        The annotator's adaptation to this query.
    query
        The cells to annotate; none in a run without a query.
    options
        The ``annotator.`` settings. Those that were not set are taken from the model.
    scheduler
        The address of a Dask scheduler, if any.

    Returns
    -------
    pandas.DataFrame
        The columns of ``annotations.csv``, with one row per cell; empty without a query.
    """
    if not len(query):
        return pd.DataFrame()
    asked = model.options.model_copy(update=options.model_dump(exclude_unset=True))
    return models.annotate(model, adaptation, query, asked, scheduler=scheduler)


def classify_replicates(
    embeddings: dict[str, Callable[[], ReplicateEmbedding]],
    labels: pd.DataFrame,
    configurations: list[Configuration],
    finished: Finished,
    seed: int,
    scheduler: str | None,
) -> Iterator[Progress]:
    """Fit and test each classifier in each replicate, with and without further modalities.

    Parameters
    ----------
    embeddings
        A loader for each replicate's embedding.
    labels
        The study's labels: one row per reference cell.
    configurations
        The embeddings and classifiers that the study compares.
    finished
        The replicates that are stored already.
    seed
        The random seed.
    scheduler
        The address of a Dask scheduler, if any.

    Yields
    ------
    Progress
        Each set of predictions that was not stored yet, as it is finished.
    """
    inputs = fingerprint(labels, seed)
    tasks = {
        f"{c.classifier}-{key}-{fingerprint(inputs, c)}": partial(_classify, load, labels, c, seed)
        for c in configurations
        for key, load in embeddings.items()
        if key.startswith(f"{c.embedding}-")
    }
    tuned = any(configuration.tune for configuration in configurations)
    yield from compute_missing(
        tasks, finished, title="Classifying replicates", processes=tuned, scheduler=scheduler
    )


def _classify(
    load: Callable[[], ReplicateEmbedding],
    labels: pd.DataFrame,
    configuration: Configuration,
    seed: int,
) -> Predictions:
    return classify_replicate(load(), labels, configuration, seed=seed)
