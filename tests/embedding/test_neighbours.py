import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs
from sklearn.manifold import trustworthiness

from phenoweave.embedding.neighbours import fuzzy_graph, nearest_neighbours, smallest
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


@given(st.integers(1, 40), st.integers(0, 45), st.integers(0, 99))
def test_the_smallest_entries_are_those_of_a_stable_sort(width, k, seed):
    values = np.random.default_rng(seed).choice([-1, 0, 0.5, 2, 3, np.inf], (3, width))
    columns, least = smallest(values, k)
    assert np.array_equal(columns, np.argsort(values, axis=1, kind="stable")[:, :k])
    assert np.array_equal(least, np.sort(values, axis=1)[:, :k])


def test_both_searches_find_the_same_neighbours(monkeypatch):
    points, _ = make_blobs(2500, 10, centers=8, random_state=0)
    in_numpy = nearest_neighbours(points, 10)
    monkeypatch.setattr("phenoweave.embedding.neighbours.FEW_CELLS", 0)
    in_sklearn = nearest_neighbours(points, 10)
    np.testing.assert_allclose(in_numpy.distances, in_sklearn.distances, atol=1e-3)
    assert np.mean(in_numpy.indices == in_sklearn.indices) > 0.999


@pytest.mark.parametrize("few", [0, 1000])
def test_identical_cells_are_neighbours_at_no_distance(few, monkeypatch):
    monkeypatch.setattr("phenoweave.embedding.neighbours.FEW_CELLS", few)
    found = nearest_neighbours(np.repeat([[1.0, 2], [5, 9]], 300, axis=0), 5)
    assert (found.indices != np.arange(600)[:, None]).all()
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


@pytest.mark.app  # umap-learn takes long to compile
def test_the_graph_and_the_layout_are_as_good_as_umap_learns():
    from umap import UMAP

    points, _ = make_blobs(500, 20, centers=6, random_state=0)
    theirs = UMAP(15, min_dist=0.25, n_epochs=200, random_state=0, n_jobs=1).fit(points)
    graph = fuzzy_graph(nearest_neighbours(points, 14))
    np.testing.assert_allclose(graph.toarray(), theirs.graph_.toarray(), atol=0.01)
    ours = trustworthiness(points, umap_layout(points, seed=0))
    assert ours > trustworthiness(points, theirs.embedding_) - 0.01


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
