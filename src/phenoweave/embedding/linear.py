"""Linear embeddings: PCA, the paper's PCA, LSI and ready-made components."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from phenoweave.embedding.encoder import Encoder, FactorModel, Inputs
from phenoweave.embedding.training_set import TrainingSet
from phenoweave.embedding.variable import most_variable, paper_variable
from phenoweave.linalg import column_moments, product, row_sums, truncated_svd
from phenoweave.preprocessing.normalisation import fit_normaliser

CLIP = 10  # standard deviations; without it, genes seen in a few cells claim whole components
DEPTH_CORRELATION = 0.75  # ArchR's limit
SPARE_COMPONENTS = 2  # to replace those that track depth


def fit_pca(cells: TrainingSet) -> Encoder:
    """PCA of the most variable features, normalised, standardised and clipped."""
    if cells.scale == "scaled":
        return principal_components(cells, Inputs(np.arange(cells.matrix.shape[1])))
    return principal_components(cells, variable_inputs(cells))


def variable_inputs(cells: TrainingSet) -> Inputs:
    """The most variable features, in the modality's own normalisation, clipped."""
    normaliser = fit_normaliser(cells.matrix, cells.modality.normalisation, weights=cells.copies)
    inputs = Inputs(most_variable(cells, cells.options.variable_features), normaliser)
    mean, variance = column_moments(inputs.transform(cells.matrix), weights=cells.copies)
    return replace(inputs, ceiling=mean + CLIP * np.sqrt(variance))


def fit_paper_pca(cells: TrainingSet) -> Encoder:
    """Gill et al.'s recipe for any modality, but with totals always taken over all features."""
    normaliser = fit_normaliser(cells.matrix, "log", weights=cells.copies)
    return principal_components(cells, Inputs(paper_variable(cells), normaliser))


def principal_components(cells: TrainingSet, inputs: Inputs) -> Encoder:
    """PCA of the standardised inputs."""
    values = inputs.transform(cells.matrix)
    mean, variance = column_moments(values, weights=cells.copies)
    spread = np.sqrt(np.where(variance > 0, variance, np.inf))  # a constant gets no weight
    data = values.data / spread.astype(values.dtype)[values.indices]
    singular, axes = truncated_svd(
        sparse.csr_matrix((data, values.indices, values.indptr), shape=values.shape),
        cells.options.dimensions,
        centre=mean / spread,
        weights=cells.copies,
        seed=cells.seed,
    )
    explained = singular**2 / max(cells.copies.sum() - 1, 1)
    factors = _factor_model(mean, variance, axes * np.sqrt(variance)[:, None], explained)
    return Encoder(inputs, factors, (axes / spread[:, None]).astype(axes.dtype))


def fit_lsi(cells: TrainingSet) -> Encoder:
    """The singular vectors of the TF-IDF matrix, without those that only track depth."""
    if cells.scale == "scaled":
        return fit_pca(cells)
    normaliser = fit_normaliser(cells.matrix, cells.modality.normalisation, weights=cells.copies)
    inputs = Inputs(np.arange(cells.matrix.shape[1]), normaliser)
    values = inputs.transform(cells.matrix)
    wanted = cells.options.dimensions
    _, axes = truncated_svd(
        values, wanted + SPARE_COMPONENTS, weights=cells.copies, seed=cells.seed
    )
    scores = product(values, axes)
    tracks_depth = np.abs(_correlations(scores, np.log(row_sums(cells.matrix)))) > DEPTH_CORRELATION
    kept = np.flatnonzero(~tracks_depth | tracks_depth.all())[:wanted]
    axes = np.ascontiguousarray(axes[:, kept])
    mean, variance = column_moments(values, weights=cells.copies)
    return Encoder(inputs, _factor_model(mean, variance, axes, scores[:, kept].var(axis=0)), axes)


def fit_ready_made(cells: TrainingSet) -> Encoder:
    """The given components, unchanged."""
    columns = np.arange(cells.matrix.shape[1])[: cells.options.components]
    size = len(columns)
    unrelated = FactorModel(np.zeros(size), np.zeros((size, 0)), np.ones(size))
    return Encoder(Inputs(columns), unrelated, np.eye(size, dtype=cells.matrix.dtype))


def _factor_model(
    mean: np.ndarray, variance: np.ndarray, axes: np.ndarray, explained: np.ndarray
) -> FactorModel:
    loadings = (axes * np.sqrt(explained)).astype(np.float32)
    # The floor keeps an input from being trusted blindly where few cells let components explain all.
    noise = np.maximum(variance - (loadings**2).sum(axis=1), 0.05 * variance)
    return FactorModel(mean, loadings, np.where(noise > 0, noise, 1))


def _correlations(columns: np.ndarray, other: np.ndarray) -> np.ndarray:
    columns, other = columns - columns.mean(axis=0), other - other.mean()
    lengths = np.linalg.norm(columns, axis=0) * np.linalg.norm(other)
    return other @ columns / np.maximum(lengths, 1e-9)
