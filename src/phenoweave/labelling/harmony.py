"""Batch correction of components by the Harmony algorithm (Korsunsky et al. 2019)."""

import numpy as np
import pandas as pd
from scipy.special import softmax

ROUNDS = 6
SWEEPS = 4  # of soft k-means in each round
PARTS = 20  # a sweep reassigns one part of the cells at a time
WIDTH = 0.1  # σ
DIVERSITY = 2  # θ
RIDGE = 0.2  # λ, as a share of the cells that a batch is expected to have in a cluster


def correct_batches(components: np.ndarray, batch: pd.Series, *, seed: int) -> np.ndarray:
    """Remove each batch's offset within soft clusters that are rewarded for mixing batches.

    A type that only one batch holds forms clusters of its own, where there is no offset to remove.
    """
    codes, names = pd.factorize(np.asarray(batch), use_na_sentinel=False)
    if len(names) < 2:
        return components
    rng = np.random.default_rng(seed)
    original = np.asarray(components - components.mean(axis=0), np.float32)
    members = [np.flatnonzero(codes == code) for code in range(len(names))]
    corrected = original.copy()
    soft = _first_clusters(_unit(original), seed)
    for _ in range(ROUNDS):
        directions = _unit(corrected)
        for _ in range(SWEEPS):
            _sweep(soft, directions, codes, rng)
        sizes = np.array([soft[rows].sum(axis=0) for rows in members])[..., None]
        sums = np.array([soft[rows].T @ original[rows] for rows in members])
        # The ridge regression of each cluster on its batches, with a free intercept.
        ridge = RIDGE * sizes.sum(axis=0) * sizes.sum(axis=1, keepdims=True) / len(codes) + 1e-6
        slack = ridge / (sizes + ridge)
        centres = (slack * sums).sum(axis=0) / ((slack * sizes).sum(axis=0) + 1e-12)
        offsets = (sums - sizes * centres) / (sizes + ridge)
        for rows, offset in zip(members, offsets, strict=True):
            corrected[rows] = original[rows] - soft[rows] @ offset
    return corrected


def _first_clusters(directions: np.ndarray, seed: int) -> np.ndarray:
    from sklearn.cluster import kmeans_plusplus

    count = int(np.clip(len(directions) // 30, 2, 100))
    centres, _ = kmeans_plusplus(directions, count, random_state=seed)
    return softmax(2 / WIDTH * directions @ centres.T, axis=1)


def _sweep(
    soft: np.ndarray, directions: np.ndarray, codes: np.ndarray, rng: np.random.Generator
) -> None:
    """Update memberships in place, favouring clusters that are short of the cell's batch."""
    centres = _unit(soft.T @ directions)
    one_hot = np.eye(codes.max() + 1, dtype=np.float32)
    shares = np.bincount(codes)[:, None] / len(codes)
    parts = np.array_split(rng.permutation(len(codes)), PARTS)
    held = [one_hot[codes[rows]].T @ soft[rows] for rows in parts]
    observed = np.sum(held, axis=0)
    for rows, own in zip(parts, held, strict=True):
        observed = np.maximum(observed - own, 0)
        expected = shares * observed.sum(axis=0)
        reward = DIVERSITY * np.log((2 * expected + 1) / (observed + expected + 1), dtype="f4")
        soft[rows] = softmax(2 / WIDTH * directions[rows] @ centres.T + reward[codes[rows]], axis=1)
        observed += one_hot[codes[rows]].T @ soft[rows]


def _unit(points: np.ndarray) -> np.ndarray:
    return points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-12)
