"""Each hand-written numerical routine beside the library call that would replace it.

Both run in one process on one thread, after a warm-up on a few cells, and CPU seconds are compared.
"""

import argparse
import os
import time
import warnings
from collections.abc import Callable
from functools import cache

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from phenoweave.core import linalg, metrics

# From a number of cells: phenoweave's call, and the library's.
Pair = tuple[Callable[[], object], Callable[[], object]]
ROUTINES: dict[str, Callable[[int], Pair]] = {}
WARM_UP_CELLS = 300


def routine(pair: Callable[[int], Pair]) -> Callable[[int], Pair]:
    ROUTINES[pair.__name__] = pair
    return pair


@cache
def simulated(cells: int):
    from phenoweave.io import as_source
    from phenoweave.parameters.simulation import SimulationOptions
    from phenoweave.simulation import simulate

    return as_source(simulate(SimulationOptions(cells=cells, genes=20_000, peaks=30_000))).take()


def counts(cells: int, modality: str = "rna") -> sparse.csr_matrix:
    return simulated(cells).assays[modality].matrix


def types(cells: int) -> np.ndarray:
    return np.unique(simulated(cells).obs["cell_type"], return_inverse=True)[1]


@cache
def components(cells: int) -> np.ndarray:
    from phenoweave.embedding import fit_embedding

    rna = simulated(cells).only("rna")
    return fit_embedding(rna, seed=0).transform(rna)["rna"]


@cache
def markers(cells: int) -> sparse.csr_matrix:
    return counts(cells)[:, ::5]


@routine
def product(cells: int) -> Pair:
    matrix = markers(cells)
    weights = np.ones((matrix.shape[1], 30), np.float32)
    return lambda: linalg.product(matrix, weights), lambda: matrix @ weights


@routine
def transposed_product(cells: int) -> Pair:
    matrix, scores = markers(cells), np.ones((cells, 30), np.float32)
    return lambda: linalg.transposed_product(matrix, scores), lambda: matrix.T @ scores


@routine
def truncated_svd(cells: int) -> Pair:
    from scipy.sparse.linalg import svds

    from phenoweave.preprocessing.normalisation import fit_normaliser

    matrix = fit_normaliser(counts(cells, "atac"), "tfidf").transform(counts(cells, "atac"))
    return (
        lambda: linalg.truncated_svd(matrix, 37, seed=0),
        lambda: svds(matrix, 37, tol=1e-3**0.5, rng=0),  # it squares the tolerance
    )


@routine
def column_moments(cells: int) -> Pair:
    from sklearn.utils.sparsefuncs import mean_variance_axis

    matrix = counts(cells)
    return lambda: linalg.column_moments(matrix), lambda: mean_variance_axis(matrix, 0)


@routine
def select_columns(cells: int) -> Pair:
    matrix = counts(cells)
    columns = np.sort(np.random.default_rng(0).permutation(matrix.shape[1])[:4000])
    return lambda: linalg.select_columns(matrix, columns), lambda: matrix[:, columns]


@routine
def regroup(cells: int) -> Pair:
    from phenoweave.core.linalg.regroup import regroup

    matrix = counts(cells)
    order = np.random.default_rng(0).permutation(matrix.shape[1])
    return (
        lambda: regroup(matrix, order, len(order)),
        lambda: matrix[:, np.argsort(order)].sort_indices(),
    )


@routine
def ranks(cells: int) -> Pair:
    from scipy.stats import rankdata

    from phenoweave.preprocessing.ranks import rank_features

    matrix = counts(cells)
    rows = np.split(matrix.data, matrix.indptr[1:-1])
    return lambda: rank_features(matrix), lambda: [rankdata(row, "min") for row in rows]


@routine
def variable_features(cells: int) -> Pair:
    import scanpy

    from phenoweave.core.modalities import MODALITIES
    from phenoweave.embedding.training_set import TrainingSet
    from phenoweave.embedding.variable import most_variable
    from phenoweave.parameters.embedding import EmbeddingOptions

    def theirs() -> None:
        data = scanpy.AnnData(counts(cells).copy())
        scanpy.pp.normalize_total(data, target_sum=1e4)
        scanpy.pp.log1p(data)
        scanpy.pp.highly_variable_genes(data, n_top_genes=2000)

    ones = np.ones(cells, int)
    given = TrainingSet(
        counts(cells), "counts", MODALITIES["rna"], ones, ones, EmbeddingOptions(), 0
    )
    return lambda: most_variable(given, 2000), theirs


@routine
def smallest(cells: int) -> Pair:
    from phenoweave.embedding.neighbours import smallest

    distances = components(cells)[:512] @ components(cells).T
    return lambda: smallest(distances, 15), lambda: np.argpartition(distances, 14, axis=1)


@routine
def fuzzy_graph(cells: int) -> Pair:
    from umap.umap_ import fuzzy_simplicial_set

    from phenoweave.embedding.neighbours import fuzzy_graph, nearest_neighbours

    found = nearest_neighbours(points := components(cells), 20)
    given = {"knn_indices": found.indices, "knn_dists": found.distances}
    return (
        lambda: fuzzy_graph(found),
        lambda: fuzzy_simplicial_set(points, 20, 0, "euclidean", **given),
    )


@routine
def umap(cells: int) -> Pair:
    from umap import UMAP

    from phenoweave.embedding.umap import EPOCHS, umap_layout

    points = components(cells)
    layout = UMAP(min_dist=0.25, n_epochs=EPOCHS, init="pca", random_state=0)
    return lambda: umap_layout(points, seed=0), lambda: layout.fit_transform(points)


@routine
def silhouette(cells: int) -> Pair:
    from sklearn.metrics import silhouette_score

    points, y = components(cells), types(cells)
    return (
        lambda: metrics.silhouette(points, y, np.ones(cells), seed=0),
        lambda: silhouette_score(points, y),
    )


@routine
def macro_f1(cells: int) -> Pair:
    from sklearn.metrics import f1_score

    y, predicted = types(cells), np.roll(types(cells), 1)
    return lambda: metrics.macro_f1(y, predicted), lambda: f1_score(y, predicted, average="macro")


@routine
def logistic(cells: int) -> Pair:
    from sklearn.linear_model import LogisticRegression

    from phenoweave.classifiers import fit_classifier, logistic

    points, y = components(cells) / components(cells).std(axis=0), types(cells)
    cost, share = logistic.untuned(cells, y.max() + 1).values()
    saga = LogisticRegression(C=cost, l1_ratio=share, solver="saga", class_weight="balanced")
    return (
        lambda: fit_classifier("logistic", points, y, tune=False, seed=0),
        lambda: saga.fit(points, y),
    )


@routine
def poisson(cells: int) -> Pair:
    from phenoweave.simulation.counts import _poisson

    rng = np.random.default_rng(0)
    rates = rng.lognormal(-3, 1.4, (cells, 1000)).astype(np.float32)
    return lambda: _poisson(rates, rng), lambda: sparse.csr_matrix(rng.poisson(rates), dtype="f4")


def cpu_seconds(call: Callable[[], object]) -> float:
    """The best of as many runs as fit in half a second."""
    runs: list[float] = []
    while sum(runs) < 0.5 and len(runs) < 20:
        start = time.process_time()
        call()
        runs.append(time.process_time() - start)
    return min(runs)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.routines", description=__doc__)
    parser.add_argument("routines", nargs="*", help=f"default: all of {', '.join(ROUTINES)}")
    parser.add_argument("--cells", type=int, default=8000)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    os.environ["LOKY_MAX_CPU_COUNT"] = "1"  # the cores that phenoweave takes

    def row(name: str) -> str:
        for call in ROUTINES[name](WARM_UP_CELLS):
            call()
        with threadpool_limits(1):
            ours, theirs = map(cpu_seconds, ROUTINES[name](arguments.cells))
        return f"| `{name}` | {ours:.3g} | {theirs:.3g} | {theirs / ours:.1f} |"

    print("| Routine | CPU seconds | The library's | Times faster |\n|---|---|---|---|")
    for name in arguments.routines or ROUTINES:
        print(row(name), flush=True)


if __name__ == "__main__":
    main()
