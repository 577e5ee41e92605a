"""Weighted nearest neighbours (Hao et al. 2021) for any number of modalities."""

import warnings
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numba import njit
from scipy import sparse
from scipy.special import softmax

from phenoweave.embedding.neighbours import Neighbours, fuzzy_graph, nearest_neighbours, smallest
from phenoweave.parallel import map_tasks

CANDIDATES = 200  # from each modality
BANDWIDTH_CELLS = 20
BLOCK = 1024


class WeightedGraph(NamedTuple):
    """Edge weights, cells × cells, and how much each modality counts, cells × modalities."""

    edges: sparse.csr_matrix
    weights: np.ndarray


def weighted_neighbours(components: Mapping[str, np.ndarray], k: int = 15) -> WeightedGraph:
    """Join cells by a similarity that trusts, cell by cell, the more informative modality.

    As in scanpy, ``k`` counts the cell itself. With θ(u|v) for how well a cell's neighbours in
    modality v predict it in u, its weights w are the softmax over u of θ(u|u) / max θ(u|v≠u), and
    its similarity to another cell is Σ w(u) exp(−distance in u / σ(u)).
    """
    spaces = [np.ascontiguousarray(x, np.float32) for x in components.values()]
    if len(spaces) == 1:
        edges = fuzzy_graph(nearest_neighbours(spaces[0], k - 1))
        return WeightedGraph(edges, np.ones((len(spaces[0]), 1)))
    candidates = [nearest_neighbours(x, max(CANDIDATES, k + 1)) for x in spaces]
    near = [found.nearest(k - 1) for found in candidates]
    links = [_links(found) for found in near]
    widths = [_bandwidths(*each) for each in zip(spaces, near, links, strict=True)]
    weights = _modality_weights(spaces, near, links, widths)

    def join(start: int) -> tuple[np.ndarray, np.ndarray]:
        rows = slice(start, start + BLOCK)
        union = np.sort(np.hstack([found.indices[rows] for found in candidates]), axis=1)
        similarity = sum(
            weight[rows, None] * np.exp(-_distances(x, union, start) / width[rows, None])
            for x, weight, width in zip(spaces, weights.T, widths, strict=True)
        )
        apart = np.sqrt(np.maximum(1 - similarity, 0) / 2)
        apart[:, 1:][union[:, 1:] == union[:, :-1]] = np.inf  # found in several modalities
        columns, distances = smallest(apart, min(k + 1, len(weights) - 1))
        return np.take_along_axis(union, columns, axis=1), distances

    blocks = map_tasks(join, range(0, len(weights), BLOCK))
    joint = Neighbours(*(np.vstack(part) for part in zip(*blocks, strict=True)))
    return WeightedGraph(fuzzy_graph(joint), weights)


def muon_neighbours(
    components: Mapping[str, np.ndarray], k: int = 15, *, seed: int
) -> WeightedGraph:
    """The same by scanpy's and muon's own routines, as the paper ran them."""
    import muon
    import pandas as pd
    import scanpy
    from anndata import AnnData

    count = len(next(iter(components.values())))
    obs = pd.DataFrame(index=np.arange(count).astype(str))
    modalities = {name: AnnData(obs=obs, obsm={"components": x}) for name, x in components.items()}
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        for data in modalities.values():
            scanpy.pp.neighbors(data, k, use_rep="components", random_state=seed)
        if len(modalities) == 1:
            return WeightedGraph(data.obsp["connectivities"], np.ones((count, 1)))
        data = muon.MuData(modalities)
        muon.pp.neighbors(data, n_multineighbors=min(CANDIDATES, count - 2), random_state=seed)
    weights = data.obs[[f"{name}:mod_weight" for name in modalities]].to_numpy()
    return WeightedGraph(sparse.csr_matrix(data.obsp["connectivities"]), weights)


def _links(near: Neighbours) -> sparse.csr_matrix:
    """The matrix that averages over each cell's neighbours."""
    count, k = near.indices.shape
    shares = np.full(count * k, 1 / k, np.float32)
    return sparse.csr_matrix(
        (shares, near.indices.flatten(), np.arange(count + 1) * k), (count, count)
    )


def _measured(near: Neighbours) -> np.ndarray:
    """Cells that lack a modality all fall on one point of its space."""
    return near.distances[:, -1] > 0


def _modality_weights(
    spaces: list[np.ndarray],
    near: list[Neighbours],
    links: list[sparse.csr_matrix],
    widths: list[np.ndarray],
) -> np.ndarray:
    ratios = []
    for own, x in enumerate(spaces):
        first = near[own].distances[:, 0]
        errors = np.array([np.linalg.norm(x - link @ x, axis=1) for link in links])
        theta = np.exp(-np.maximum(errors - first, 0) / np.maximum(widths[own] - first, 1e-12))
        ratio = theta[own] / (np.delete(theta, own, axis=0).max(axis=0) + 1e-4)
        ratios.append(np.where(_measured(near[own]), ratio, -1e4))
    return softmax(np.column_stack(ratios), axis=1)


def _bandwidths(x: np.ndarray, near: Neighbours, links: sparse.csr_matrix) -> np.ndarray:
    """σ: the mean distance to the farthest cells among those that share the fewest neighbours."""
    listers = (sparse.diags(_measured(near).astype(np.float32)) @ links).tocsc()
    listers.eliminate_zeros()
    indices = np.ascontiguousarray(near.indices)

    def block(start: int) -> np.ndarray:
        return _fringe_distances(
            x, indices[start : start + BLOCK], start, listers.indptr, listers.indices
        )

    widths = np.concatenate(list(map_tasks(block, range(0, len(x), BLOCK))))
    return np.maximum(np.where(widths > 0, widths, near.distances[:, -1]), 1e-12)


@njit(cache=True, nogil=True, fastmath=True, inline="always")
def _distance(x: np.ndarray, a: int, b: int) -> float:
    total = np.float32(0)
    for column in range(x.shape[1]):
        gap = x[a, column] - x[b, column]
        total += gap * gap
    return np.sqrt(total)


@njit(cache=True, nogil=True, fastmath=True)
def _distances(x: np.ndarray, others: np.ndarray, start: int) -> np.ndarray:
    result = np.empty(others.shape, np.float32)
    for row in range(len(others)):
        for slot in range(others.shape[1]):
            result[row, slot] = _distance(x, start + row, others[row, slot])
    return result


@njit(cache=True, nogil=True, fastmath=True)
def _fringe_distances(
    x: np.ndarray, near: np.ndarray, start: int, bounds: np.ndarray, listers: np.ndarray
) -> np.ndarray:
    """``listers[bounds[j]:bounds[j + 1]]`` are the cells that have j as a neighbour."""
    result = np.zeros(len(near), np.float32)
    shared, met = np.zeros(len(x), np.int32), np.empty(len(x), np.int32)
    overlaps, lengths = np.empty(BANDWIDTH_CELLS + 1, np.int32), np.empty(BANDWIDTH_CELLS + 1)
    for row in range(len(near)):
        count = kept = 0
        for neighbour in near[row]:
            for other in listers[bounds[neighbour] : bounds[neighbour + 1]]:
                if other != start + row:
                    if shared[other] == 0:
                        met[count] = other
                        count += 1
                    shared[other] += 1
        for other in met[:count]:
            overlap, length, slot = shared[other], _distance(x, start + row, other), kept
            shared[other] = 0
            # Insertion into a list ordered by rising overlap, then falling distance.
            while slot and (overlap, -length) < (overlaps[slot - 1], -lengths[slot - 1]):
                overlaps[slot], lengths[slot] = overlaps[slot - 1], lengths[slot - 1]
                slot -= 1
            overlaps[slot], lengths[slot] = overlap, length
            kept = min(kept + 1, BANDWIDTH_CELLS)
        for slot in range(kept):
            result[row] += lengths[slot] / kept
    return result
