"""The bounded sample of a reference that a model keeps, to refit on a query's features."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from phenoweave.adaptation.discriminant import fit_discriminant
from phenoweave.adaptation.fusion import FusedDiscriminants, fuse
from phenoweave.adaptation.markers import group_sums, marker_strength, profiles
from phenoweave.cells import Assay, Cells
from phenoweave.errors import InputError, listing
from phenoweave.folds import capped_sample, stratified_folds
from phenoweave.io import require_linear
from phenoweave.linalg import column_moments, row_sums, select_columns
from phenoweave.modalities import MODALITIES
from phenoweave.state import stored

MAX_CELLS, CELLS_PER_TYPE = 8000, 200  # whichever allows more
MAX_VALUES = 4_000_000  # non-zeros per modality
MAX_TYPES = 1000
FOLDS = 4
DRAWS_PER_TYPE, DRAW_DEPTH, AMBIENT = 300, 2500, 0.05  # of a bulk reference


@stored
@dataclass(frozen=True, eq=False)
class ReferenceSummary:
    """Some cells of each type, and the classifier that they give on all of their features.

    Attributes
    ----------
    types, sizes : the sorted names, and how many cells or profiles the reference has of each.
    rows : where each kept cell stood in the reference. Draws from one bulk profile share a row.
    folds : the fold in which each kept cell is held out, or -1.
    assays : the kept cells. A large reference's least telling features are emptied.
    """

    types: np.ndarray
    sizes: np.ndarray
    rows: np.ndarray
    folds: np.ndarray
    assays: dict[str, Assay]
    fused: FusedDiscriminants
    notes: tuple[str, ...] = ()


def summarise_reference(
    cells: Cells, types: ArrayLike, *, groups: ArrayLike | None = None, seed: int
) -> ReferenceSummary:
    """Learn from the cells that have a type. Each of ``groups`` is held out whole."""
    codes, names = pd.factorize(np.asarray(types, dtype=object), sort=True)
    if not 2 <= len(names) <= MAX_TYPES:
        raise InputError(
            f"A model needs 2 to {MAX_TYPES:,} cell types, and the labels hold {len(names):,}: "
            f"{listing(names)}. Name another column with label=."
        )
    for modality in cells.assays:
        require_linear(cells, modality, "Learning cell types")
    labelled, notes = np.flatnonzero(codes >= 0), []
    sizes = np.bincount(codes[labelled])
    cap = max(MAX_CELLS, CELLS_PER_TYPE * len(names))
    rows = labelled[capped_sample(codes[labelled], cap, seed=seed)]
    if len(rows) < len(labelled):
        notes.append(
            f"The model learns from {len(rows):,} of {len(labelled):,} labelled cells: the most "
            "common types were thinned."
        )
    rng = np.random.default_rng(seed)
    bulk = [m for m, assay in cells.assays.items() if is_bulk(assay, m)]
    if bulk:
        rows = np.repeat(rows, -(-DRAWS_PER_TYPE // sizes[codes[rows]]))
        notes.append(
            f"The reference holds bulk profiles, so {len(rows):,} samples of single-cell depth "
            "were drawn from them."
        )
    assays = {
        m: _drawn(assay, rows, rng) if m in bulk else _taken(assay, rows)
        for m, assay in cells.assays.items()
    }
    units = rows if bulk else None
    if groups is not None:
        units = pd.factorize(np.asarray(groups)[rows], use_na_sentinel=False)[0]
    codes = codes[rows]
    folds = _folds(codes, units, seed)
    for modality, assay in assays.items():
        if assay.matrix.nnz > MAX_VALUES and assay.scale != "embedded":
            # The cells that choose the features are never held out: they would look too easy.
            choosers = _deal(codes, None, seed + 1) == 0
            folds[choosers & (np.bincount(codes)[codes] >= FOLDS)] = -1
            assays[modality] = _pruned(assay, np.where(folds < 0, codes, -1), len(names))
    discriminants = {
        m: fit_discriminant(assay, m, codes, folds, np.arange(len(assay.features)))
        for m, assay in assays.items()
    }
    fused = fuse(discriminants, codes, sizes / sizes.sum())
    return ReferenceSummary(names, sizes, rows, folds, assays, fused, tuple(notes))


def is_bulk(assay: Assay, modality: str) -> bool:
    """Few, deep profiles. Antibody panels are dense in single cells too."""
    recipe, (count, width) = MODALITIES[modality], assay.matrix.shape
    if assay.scale == "embedded" or recipe.normalisation == "clr" or count > 5000:
        return False
    detected = np.median(np.diff(assay.matrix.indptr))
    dense = detected >= 0.6 * width or (detected >= 10_000 and not recipe.genomic)
    return dense and (assay.scale == "normalised" or np.median(row_sums(assay.matrix)) > 50_000)


def _taken(assay: Assay, rows: np.ndarray) -> Assay:
    matrix = assay.matrix if len(rows) == assay.matrix.shape[0] else assay.matrix[rows]
    return replace(assay, matrix=matrix.astype(np.float32, copy=False))


def _drawn(assay: Assay, rows: np.ndarray, rng: np.random.Generator) -> Assay:
    """Counts like those of single cells, sampled from the profiles at ``rows``.

    They are geometric, since genes burst, and a little of each is ambient: the profiles' mean.
    """
    width, blocks = len(assay.features), []
    totals = row_sums(assay.matrix) + 1e-30
    ambient = column_moments(assay.matrix, row_scale=1 / totals)[0]
    for row, copies in zip(*np.unique(rows, return_counts=True), strict=True):
        shares = (1 - AMBIENT) * assay.matrix[[row]].toarray() / totals[row] + AMBIENT * ambient
        depths = min(DRAW_DEPTH, width / 2) * rng.lognormal(0, 0.4, (copies, 1))
        rates = np.log1p(1 / (depths * shares + 1e-12).astype(np.float32))
        counts = np.floor(rng.standard_exponential(rates.shape, np.float32) / rates)
        blocks.append(sparse.csr_matrix(counts * assay.measured[row]))
    return Assay(sparse.vstack(blocks, format="csr"), assay.features)


def _deal(codes: np.ndarray, units: np.ndarray | None, seed: int) -> np.ndarray:
    folds = np.empty(len(codes), int)
    for number, (_, held) in enumerate(stratified_folds(codes, FOLDS, groups=units, seed=seed)):
        folds[held] = number
    return folds


def _folds(codes: np.ndarray, units: np.ndarray | None, seed: int) -> np.ndarray:
    """Units stay whole, unless a fold would then take nearly all of a type."""
    folds, sizes = _deal(codes, units, seed), np.bincount(codes)
    largest = np.max([np.bincount(codes, folds == fold) for fold in np.unique(folds)], axis=0)
    folds = np.where((largest > 0.9 * sizes)[codes], _deal(codes, None, seed), folds)
    return np.where(sizes[codes] > 1, folds, -1)


def _pruned(assay: Assay, types: np.ndarray, count: int) -> Assay:
    """The most telling features that fit the budget, as judged by the cells that have ``types``."""
    matrix, chosen, types = assay.matrix, assay.matrix[types >= 0], types[types >= 0]
    sums = group_sums(profiles(chosen, np.ones(matrix.shape[1])), types, count)
    order = np.argsort(-marker_strength(sums, np.bincount(types, minlength=count)), kind="stable")
    share = np.cumsum(chosen.getnnz(axis=0)[order]) / chosen.nnz
    kept = np.sort(order[share <= MAX_VALUES / matrix.nnz])
    narrow = select_columns(matrix, kept)
    wide = (narrow.data, kept.astype(np.int32)[narrow.indices], narrow.indptr)
    return replace(assay, matrix=sparse.csr_matrix(wide, shape=matrix.shape))
