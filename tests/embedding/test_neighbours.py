import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs
from sklearn.manifold import trustworthiness

from phenoweave.embedding.neighbours import fuzzy_graph, nearest_neighbours
from phenoweave.embedding.umap import umap_layout


def apart(points):
    return cdist(points, points) + np.diag(np.full(len(points), np.inf))


@given(st.integers(2, 300), st.integers(1, 20), st.integers(0, 99))
def test_the_search_is_exact(count, k, seed):
    points = np.random.default_rng(seed).normal(100, 1, (count, 6))
    found, distances = nearest_neighbours(points, k), apart(points)
    expected = np.sort(distances, axis=1)[:, : min(k, count - 1)]
    np.testing.assert_allclose(found.distances, expected, atol=1e-4)
    np.testing.assert_allclose(np.take_along_axis(distances, found.indices, 1), expected, atol=1e-4)


def test_beyond_the_pool_most_neighbours_are_still_found():
    points, _ = make_blobs(3000, 10, centers=8, random_state=0)
    exact, pooled = nearest_neighbours(points, 10), nearest_neighbours(points, 10, pool=500)
    recall = (exact.indices[:, :, None] == pooled.indices[:, None, :]).any(axis=2).mean()
    assert recall > 0.97
    assert (pooled.indices != np.arange(3000)[:, None]).all()


@pytest.mark.parametrize("pool", [200, 1000])
def test_identical_cells_are_neighbours_at_no_distance(pool):
    found = nearest_neighbours(np.repeat([[1.0, 2], [5, 9]], 300, axis=0), 5, pool=pool)
    assert not found.distances.any()
    assert np.isfinite(fuzzy_graph(found).data).all()


def test_edge_weights_follow_umaps_definition():
    found = nearest_neighbours(np.random.default_rng(0).normal(size=(60, 5)), 7)
    directed = np.zeros((60, 60))
    for cell, (others, distances) in enumerate(zip(*found, strict=True)):
        excess = distances - distances[0]
        width = brentq(lambda s, e=excess: np.exp(-e / s).sum() - 3, 1e-4, 100)
        directed[cell, others] = np.exp(-excess / width)
    expected = directed + directed.T - directed * directed.T
    np.testing.assert_allclose(fuzzy_graph(found).toarray(), expected, atol=2e-3)


def test_a_layout_keeps_neighbours_together_and_repeats():
    points, types = make_blobs(400, 20, centers=6, random_state=0)
    layout = umap_layout(points, seed=1)
    assert (types[apart(layout).argmin(axis=1)] == types).all()
    assert trustworthiness(points, layout, n_neighbors=10) > 0.95
    np.testing.assert_array_equal(layout, umap_layout(points, seed=1))


def test_an_outlier_does_not_shrink_the_layout():
    points = np.random.default_rng(0).normal(size=(300, 10))
    points[0] *= 200
    layout = umap_layout(points, seed=0)
    radii = np.linalg.norm(layout - np.median(layout, axis=0), axis=1)
    assert radii.max() < 4 * np.median(radii)


@pytest.mark.parametrize("shape", [(0, 3), (1, 3), (2, 3), (5, 1), (20, 4)])
def test_few_or_identical_cells_get_a_layout(shape):
    layout = umap_layout(np.ones(shape), seed=0)
    assert layout.shape == (shape[0], 2)
    assert np.isfinite(layout).all()
