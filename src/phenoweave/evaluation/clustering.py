"""How well k-means recovers known types, and how well batches mix (Mao et al., Methods)."""

import numpy as np
import pandas as pd

STARTS, ITERATIONS = 50, 500


def kmeans_agreement(points: np.ndarray, truth: np.ndarray, *, seed: int) -> dict[str, float]:
    """The agreement with ``truth`` of Lloyd's k-means, with as many clusters as it has classes."""
    from sklearn.cluster import KMeans

    kmeans = KMeans(
        len(set(truth)), init="random", n_init=STARTS, max_iter=ITERATIONS, random_state=seed
    )
    return cluster_agreement(truth, kmeans.fit_predict(points))


def cluster_agreement(truth: np.ndarray, clusters: np.ndarray) -> dict[str, float]:
    """Adjusted Rand index, mutual information over the larger entropy, and Van Rijsbergen's F."""
    from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

    counts = pd.crosstab(truth, clusters).to_numpy()
    class_sizes = counts.sum(axis=1)
    best_f1 = (2 * counts / np.add.outer(class_sizes, counts.sum(axis=0))).max(axis=1)
    return {
        "ari": adjusted_rand_score(truth, clusters),
        "nmi": normalized_mutual_info_score(truth, clusters, average_method="max"),
        "f_measure": float(np.average(best_f1, weights=class_sizes)),
    }


def prune(scores: np.ndarray) -> np.ndarray:
    """Scores with all negative ones set to 0. The paper does not define pruning; this is ours."""
    return scores.clip(min=0)


def mixing_score(points: np.ndarray, batches: np.ndarray) -> float:
    """1 − (x − k/N) / (k − k/N), where x of a cell's k = N/10 neighbours share its batch."""
    from phenoweave.embedding.neighbours import nearest_neighbours

    k = max(1, round(len(points) / 10))
    neighbours = nearest_neighbours(points, k, pool=len(points)).indices
    same = (batches[neighbours] == batches[:, None]).sum(axis=1).mean()
    return float(1 - (same - k / len(points)) / (k - k / len(points)))
