"""Self-training: LDA of the query's own soft labels, in the query's own principal components."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from phenoweave.annotator.adaptation.shift import effective_size, posterior_composition
from phenoweave.annotator.constants import CONSTANTS

_ROUNDS = 10
_PRIOR_CELLS = 50  # the LDA of n cells has the shrinkage weight n / (n + this)


def self_train(
    components: Sequence[np.ndarray],
    log_densities: Sequence[np.ndarray],
    *,
    shares: np.ndarray,
    shrinkage: np.ndarray,
    composition: np.ndarray,
    prior: np.ndarray,
) -> tuple[list[np.ndarray], np.ndarray, np.ndarray]:
    """Alternate between the cells' type probabilities and the LDA that those give in the query.

    Within the span of the components, that LDA replaces a share of the reference's log densities.
    The rest keeps the types from drifting away from what they mean in the reference.

    Parameters
    ----------
    components
        For each modality, cells × components.
    log_densities
        For each modality, cells × types, already multiplied by its inverse temperature.
    shares
        Each modality's share of the inverse temperatures.
    shrinkage
        Each modality's share of the largest weight that the query's LDA can get.
    composition, prior
        The types' shares of the query, to start from, and of the reference.

    Returns
    -------
    coefficients : list of numpy.ndarray
        For each modality, (components + 1) × types; see :func:`linear_scores`.
    probabilities : numpy.ndarray
        Cells × types.
    composition : numpy.ndarray
        Shape (types,).
    """
    cells = len(components[0])
    weights = CONSTANTS.self_training_weight * shrinkage * cells / (cells + _PRIOR_CELLS)
    replaced = list(map(_least_squares, components, log_densities))
    priors = np.geomspace(0.3, 3000, 12)[:, None] * prior
    # In float32, since a thousand types make these arrays the bulk of the work.
    evidence = np.sum(log_densities, axis=0, dtype=np.float32)
    design = np.hstack([_with_intercept(own) for own in components], dtype=np.float32)
    probabilities = softmax(evidence + np.log(composition, dtype=np.float32), axis=1)
    for _ in range(_ROUNDS):
        coefficients = [
            weight * (share * _lda(own, probabilities) - old)
            for weight, share, own, old in zip(weights, shares, components, replaced, strict=True)
        ]
        counts = effective_size(cells) * probabilities.mean(axis=0, dtype=float)
        composition, _ = posterior_composition(counts, priors)
        logits = design @ np.vstack(coefficients, dtype=np.float32)
        logits += evidence
        logits += np.log(composition, dtype=np.float32)
        probabilities = softmax(logits, axis=1)
    return coefficients, probabilities, composition


def linear_scores(components: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """Apply linear coefficients whose last row holds the intercepts.

    Parameters
    ----------
    components
        Cells × components.
    coefficients
        (Components + 1) × types.

    Returns
    -------
    numpy.ndarray
        Cells × types.
    """
    return components @ coefficients[:-1] + coefficients[-1]


def _lda(components: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    sizes = probabilities.sum(axis=0, dtype=float) + 1e-9
    means = probabilities.T @ components.astype(np.float32) / sizes[:, None]
    total = components.T.astype(np.float64) @ components
    within = total - (means.T * sizes) @ means + np.diag(1e-3 * np.diag(total) + 1e-12)
    coefficients = np.linalg.solve(within / len(components), means.T)
    return np.vstack([coefficients, -(means.T * coefficients).sum(axis=0) / 2])


def _least_squares(components: np.ndarray, scores: np.ndarray) -> np.ndarray:
    fitted = np.linalg.pinv(_with_intercept(components), rcond=1e-6) @ scores
    return fitted - fitted.mean(axis=1, keepdims=True)


def _with_intercept(components: np.ndarray) -> np.ndarray:
    return np.column_stack([components, np.ones(len(components))])
