"""A query's own structure, which no platform shift disturbs: its components and small clusters."""

import numpy as np

from phenoweave.adaptation.discriminant import squared_distances

COMPONENTS = 30
CELLS_PER_COMPONENT = 20
CLUSTER_CELLS, MAX_CLUSTERS, FEWEST_CELLS = 25, 100, 4


def principal_axes(centred: np.ndarray) -> np.ndarray:
    """Features × leading components, by subspace iteration: only their span matters."""
    cells, features = centred.shape
    count = max(1, min(COMPONENTS, cells // CELLS_PER_COMPONENT, features))
    axes = np.random.default_rng(0).standard_normal((features, count + 10), np.float32)
    for _ in range(3):
        axes = np.linalg.qr(centred.T @ (centred @ axes))[0]
    scores = centred @ axes
    return axes @ np.linalg.eigh(scores.T @ scores)[1][:, : -count - 1 : -1]


def own_rule(components: np.ndarray, memberships: np.ndarray) -> np.ndarray:
    """Linear discriminants of the soft types; the last row holds the offsets."""
    sizes = memberships.sum(axis=0) + 1e-9
    means = memberships.T @ components / sizes[:, None]
    total = components.T.astype(np.float64) @ components
    within = total - (means.T * sizes) @ means + np.diag(1e-3 * np.diag(total) + 1e-12)
    rule = np.linalg.solve(within / len(components), means.T)
    return np.vstack([rule, -(means.T * rule).sum(axis=0) / 2])


def own_scores(components: np.ndarray, rule: np.ndarray) -> np.ndarray:
    """Cells × types: log densities, up to a constant for each cell."""
    return components @ rule[:-1] + rule[-1]


def small_clusters(components: np.ndarray) -> np.ndarray:
    """The centres of k-means clusters that are just large enough to average out the noise."""
    count = np.clip(len(components) // CLUSTER_CELLS, 1, MAX_CLUSTERS)
    centres = components[np.linspace(0, len(components) - 1, count).astype(int)]
    for _ in range(8):
        members = np.eye(len(centres))[nearest_centre(components, centres)]
        members = members[:, members.sum(axis=0) >= min(FEWEST_CELLS, len(components))]
        centres = members.T @ components / members.sum(axis=0)[:, None]
    return centres


def nearest_centre(components: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Each cell's cluster."""
    return squared_distances(components, centres).argmin(axis=1)
