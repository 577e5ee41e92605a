"""Adaptation to one sample of a query, and the classification of its cells."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy import sparse

from phenoweave.adaptation.discriminant import Discriminant, log_density, squared_distances
from phenoweave.adaptation.drift import Drift, estimate_drift, type_shapes
from phenoweave.adaptation.fusion import FusedDiscriminants, softmax
from phenoweave.adaptation.misfit import cell_misfit, cluster_misfit
from phenoweave.adaptation.structure import nearest_centre, own_rule, principal_axes, small_clusters
from phenoweave.linalg import product, row_sums
from phenoweave.state import stored

Profiles = Mapping[str, sparse.csr_matrix]

FEWEST_CELLS = 10
DRIFT_CELLS = 800
ROUNDS = 10


@stored
@dataclass(frozen=True, eq=False)
class Shift:
    """One modality as a query sample shows it.

    Attributes
    ----------
    centres, spread : the types' places in the discriminant's coordinates, and their variance.
    axes, origin : the map from a profile to the sample's own components.
    rule : the types' discriminants in those components, and ``reliance`` the weight they get.
    clusters, misfit : small clusters in those components, and how unlike the reference each is.
    """

    centres: np.ndarray
    spread: float
    axes: np.ndarray
    origin: np.ndarray
    rule: np.ndarray
    reliance: float
    clusters: np.ndarray
    misfit: np.ndarray


@stored
@dataclass(frozen=True, eq=False)
class SampleAdaptation:
    """What was learned from the query cells at ``rows``.

    A row of ``memberships`` sums to 1, or to 0 for a cell that is unlike the reference.
    ``contrast`` is the size of the differences between types, relative to the reference's.
    """

    rows: np.ndarray
    memberships: np.ndarray
    composition: np.ndarray
    contrast: float = 1.0
    shifts: dict[str, Shift] = field(default_factory=dict)


class Typing(NamedTuple):
    """What the reference says of some cells. ``informed`` ones have a value in some marker."""

    probabilities: np.ndarray
    novelty: np.ndarray
    informed: np.ndarray


def classify(
    fused: FusedDiscriminants, profiles: Profiles, sample: SampleAdaptation | None
) -> Typing:
    """Type each cell from the modalities that it has. No cell's result depends on the others."""
    measured = _measured(profiles)
    trust = fused.trust_in(measured)
    shares = _shares(trust + 1e-9 * measured)
    prior = fused.prior if sample is None else sample.composition
    logits = np.tile(np.log(prior), (len(measured), 1))
    novelty = np.zeros(len(measured))
    for at, (modality, discriminant) in enumerate(fused.discriminants.items()):
        points = discriminant.coordinates(profiles[modality])
        shift = sample.shifts.get(modality) if sample else None
        if shift is None:
            distances = squared_distances(points, discriminant.centres)
            logits += trust[:, [at]] * log_density(distances, points.shape[1])
            novelty += shares[:, at] * cell_misfit(discriminant, fused.codes, distances)
        else:
            distances = squared_distances(points, shift.centres) / shift.spread
            own = product(profiles[modality], shift.axes) - shift.origin
            logits += (
                (1 - shift.reliance) * trust[:, [at]] * log_density(distances, points.shape[1])
            )
            logits += shift.reliance * shares[:, [at]] * _scores(own, shift.rule)
            novelty += shares[:, at] * shift.misfit[nearest_centre(own, shift.clusters)]
    return Typing(softmax(logits), novelty, measured.any(axis=1))


def adapt_sample(
    fused: FusedDiscriminants, profiles: Profiles, rows: np.ndarray
) -> SampleAdaptation | None:
    """Find the drift, then let the sample's own structure sharpen the types. None if too few."""
    used, trust, order = _usable(fused, profiles)
    if len(order) < FEWEST_CELLS:
        return None
    profiles = {modality: matrix[order] for modality, matrix in profiles.items()}
    points = {m: discriminant.coordinates(profiles[m]) for m, discriminant in used.items()}
    drift, memberships = _joint_drift(fused, used, points)
    ends = np.cumsum([each.shape[1] for each in points.values()])
    moved = dict(zip(used, np.split(drift.centres, ends[:-1], axis=1), strict=True))

    dense = {m: profiles[m].toarray() for m in used}
    axes = {m: principal_axes(cells - cells.mean(axis=0)) for m, cells in dense.items()}
    origins = {m: dense[m].mean(axis=0) @ axes[m] for m in used}
    own = {m: product(profiles[m], axes[m]) - origins[m].astype(np.float64) for m in used}
    spreads, reliances, evidence = {}, {}, 0
    for m, discriminant in used.items():
        distances = squared_distances(points[m], moved[m])
        spreads[m] = _spread(distances, discriminant.held_out_distances(fused.codes), len(order))
        reliances[m] = RELY(discriminant, dense[m], drift)
        density = log_density(distances / spreads[m], points[m].shape[1])
        evidence += (1 - reliances[m]) * trust[m] * density

    composition = drift.composition
    memberships = softmax(evidence / (1 - max(reliances.values())) + np.log(composition))
    for _ in range(ROUNDS):
        rules = {m: own_rule(own[m], memberships) for m in used}
        composition = (
            memberships.sum(axis=0) + PSEUDO * drift.composition + 1 / len(composition)
        ) ** POWER
        composition /= composition.sum()
        logits = evidence + np.log(composition)
        for m in used:
            logits += reliances[m] * trust[m] / sum(trust.values()) * _scores(own[m], rules[m])
        memberships = softmax(logits)

    shifts = {}
    for m, discriminant in used.items():
        clusters = small_clusters(own[m][:, :20] if 0 else own[m])
        members = np.eye(len(clusters))[nearest_centre(own[m], clusters)]
        clusters, members = clusters[members.any(axis=0)], members[:, members.any(axis=0)]
        misfit = cluster_misfit(discriminant, dense[m], points[m], members, memberships, moved[m])
        shifts[m] = Shift(
            moved[m], spreads[m], axes[m], origins[m], rules[m], reliances[m], clusters, misfit
        )
    return SampleAdaptation(
        rows[order], memberships.astype(np.float32), composition, drift.contrast, shifts
    )


PSEUDO, POWER = 0, 1


def RELY(discriminant, dense, drift):
    return 0.5 if len(dense) >= 60 else 0.0


def _usable(
    fused: FusedDiscriminants, profiles: Profiles
) -> tuple[dict[str, Discriminant], dict[str, float], np.ndarray]:
    """The modalities that count in most cells, their trust, and the cells that have them all.

    The cells are put in an order that follows from their values alone.
    """
    measured = _measured(profiles)
    informed = measured[measured.any(axis=1)]
    if not len(informed):
        return {}, {}, np.arange(0)
    patterns, counts = np.unique(informed, axis=0, return_counts=True)
    common = patterns[counts.argmax()]
    weights = fused.trust_in(common) + 1e-9 * common
    counted = weights >= 0.1 * weights.max()
    trust = {m: w for m, w, kept in zip(profiles, weights, counted, strict=True) if kept}
    complete = np.flatnonzero(measured[:, counted].all(axis=1))
    first = profiles[next(iter(trust))]
    pattern = np.diff(np.r_[0, np.cumsum(first.indices, dtype=np.int64)][first.indptr])
    order = complete[np.lexsort((row_sums(first)[complete], pattern[complete] % 1009))]
    return {m: fused.discriminants[m] for m in trust}, trust, order


def _joint_drift(fused, used, points):
    centres = np.hstack([discriminant.centres for discriminant in used.values()])
    residuals = np.hstack([d.held_out for d in used.values()]) - centres[fused.codes]
    held = ~np.isnan(residuals).any(axis=1)
    shapes = type_shapes(residuals[held], fused.codes[held], len(centres))
    joined = np.hstack(list(points.values()))
    return estimate_drift(
        joined[:: -(-len(joined) // DRIFT_CELLS)], centres, shapes, fused.prior
    ), None


def _spread(distances: np.ndarray, held_out: np.ndarray, cells: int) -> float:
    """The types' variance in the query, relative to that in the reference."""
    known = held_out[~np.isnan(held_out[:, 0])].min(axis=1)
    ratio = np.median(distances.min(axis=1)) / (np.median(known) + 1e-9) if len(known) else 1
    return float((cells * ratio + FEWEST_CELLS) / (cells + FEWEST_CELLS))


def _measured(profiles: Profiles) -> np.ndarray:
    return np.stack([np.diff(matrix.indptr) > 0 for matrix in profiles.values()], axis=1)


def _shares(trust: np.ndarray) -> np.ndarray:
    return trust / (trust.sum(axis=1, keepdims=True) + 1e-30)


def _scores(components: np.ndarray, rule: np.ndarray) -> np.ndarray:
    return components @ rule[:-1] + rule[-1]
