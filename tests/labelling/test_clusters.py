import random

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.metrics import adjusted_rand_score

from phenoweave.embedding.neighbours import Neighbours, fuzzy_graph, nearest_neighbours
from phenoweave.labelling import cluster_cells, over_cluster
from phenoweave.labelling.harmony import correct_batches
from phenoweave.labelling.weighted_neighbours import weighted_neighbours
from phenoweave.parameters.labelling import LabellingOptions

TYPES = np.repeat(np.arange(4), [120, 100, 80, 60])
COARSE = LabellingOptions(resolution=0.3)


def space(groups, seed, spread=4.0):
    rng = np.random.default_rng(seed)
    return rng.normal(0, spread, (groups.max() + 1, 10))[groups] + rng.normal(
        size=(len(groups), 10)
    )


@pytest.mark.parametrize("modalities", [2, 3])
def test_weights_and_edges_match_a_dense_computation(modalities):
    spaces = [space(TYPES[::2], seed, spread=1.5) for seed in range(modalities)]
    distances = [cdist(x, x) for x in spaces]
    near = [np.argsort(d, axis=1)[:, 1:11] for d in distances]
    ratios = []
    for u, x in enumerate(spaces):
        errors = [np.linalg.norm(x - x[cells].mean(axis=1), axis=1) for cells in near]
        theta = [np.exp(-error / distances[u].mean(axis=1)) for error in errors]
        ratios.append(theta[u] / (np.max(theta[:u] + theta[u + 1 :], axis=0) + 1e-4))
    weights = softmax(ratios, axis=0)
    kernels = [np.exp(-d / d.mean(axis=1, keepdims=True)) for d in distances]
    joint = np.sqrt(np.abs(1 - np.einsum("ui,uij->ij", weights, kernels)) / 2)
    edges = fuzzy_graph(Neighbours(np.argsort(joint)[:, 1:12], np.sort(joint)[:, 1:12]))

    graph = weighted_neighbours(dict(zip("abc", spaces, strict=False)), 10)
    np.testing.assert_allclose(graph.weights, weights.T, atol=1e-4)
    np.testing.assert_allclose(graph.edges.toarray(), edges.toarray(), atol=5e-3)


def test_two_modalities_resolve_what_neither_does_alone():
    components = {"rna": space(TYPES // 2, 0), "atac": space(TYPES % 2, 1)}
    np.testing.assert_array_equal(cluster_cells(components, COARSE, seed=0).numbers, TYPES)


def test_noise_gets_less_weight():
    components = {"rna": space(TYPES, 0), "atac": space(0 * TYPES, 1)}
    clusters = cluster_cells(components, COARSE, seed=0)
    assert clusters.weights["rna"].mean() > 0.6
    assert adjusted_rand_score(TYPES, clusters.numbers) == 1


def test_cells_that_lack_a_modality_join_their_type():
    atac = space(TYPES, 1)
    atac -= atac.mean(axis=0)
    atac[::4] = 0
    clusters = cluster_cells({"rna": space(TYPES, 0), "atac": atac}, COARSE, seed=0)
    assert not clusters.weights["atac"][::4].any()
    assert adjusted_rand_score(TYPES, clusters.numbers) == 1


def test_with_batches_clusters_follow_types():
    batch = np.arange(len(TYPES)) % 2
    components = {"rna": space(TYPES, 0, spread=6) + 2 * batch[:, None]}
    assert cluster_cells(components, COARSE, seed=0).numbers.max() + 1 == 8
    corrected = cluster_cells(components, COARSE, batch=pd.Series(batch), seed=0)
    assert adjusted_rand_score(TYPES, corrected.numbers) == 1


def test_correction_keeps_a_type_that_one_batch_alone_has():
    batch = np.where(TYPES == 3, 0, np.arange(len(TYPES)) % 2)
    corrected = correct_batches(space(TYPES, 0) + batch[:, None], pd.Series(batch), seed=0)
    near = nearest_neighbours(corrected, 10).indices
    assert (TYPES[near] == TYPES[:, None]).all()
    assert (batch[near] != batch[:, None])[TYPES < 3].mean() > 0.4


def test_clustering_repeats_and_leaves_global_randomness_alone():
    components, before = space(TYPES, 0), random.getstate()
    small = over_cluster(components, seed=3)
    assert random.getstate() == before
    np.testing.assert_array_equal(small, over_cluster(components, seed=3))
    assert small.max() > TYPES.max()
    assert np.bincount(small).min() >= 5
    assert (pd.Series(TYPES).groupby(small).nunique() == 1).all()
