"""How well each cluster fits each type of a marker list, from 0 to 1."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy import sparse

from phenoweave.cells import Assay, Cells, Features
from phenoweave.errors import InputError, listing
from phenoweave.io.antibodies import antibody_key
from phenoweave.modalities import MODALITIES
from phenoweave.preprocessing.normalisation import fit_normaliser

PRIOR_CELLS = 5  # average cells added to each cluster, so that a small one sets no record by chance
FAINT = 0.2  # a mean log expression at which a gene is half believed
BACKGROUND = 0.25  # the most log expression that is put down to ambient RNA
FLAT = 0.5  # a range of centred values at which a marker is half believed
UNMEASURED = 0.15  # the weight of a listed marker that the data lacks, counted as not expressed
DECOY_LISTS = 8
VETO = 0.5  # the share of its score that a type loses if all its absent markers are expressed


def locate_markers(markers: pd.DataFrame, cells: Cells) -> pd.DataFrame:
    """Add each marker's ``column`` in its modality, or −1. Types with too few found are left out.

    A marker without a modality belongs to the first that has its name.
    """
    searched = {m: f for m, f in cells.features.items() if cells.scales[m] != "embedded"}
    if not searched:
        raise InputError(
            "The reference holds ready-made components, in which no marker gene can be read. Name "
            "its column of labels with label=, or give its counts."
        )
    located = markers[markers["modality"].isin(["", *searched])].assign(column=-1)
    for modality, features in searched.items():
        columns = _columns(located["marker"], features, modality)
        here = located["modality"].isin(["", modality]).to_numpy() & (columns >= 0)
        located.loc[here, "modality"] = modality
        located.loc[here, "column"] = columns[here]
    found = (located["column"] >= 0)[~located["absent"]].groupby(located["cell_type"])
    usable = found.sum() >= found.size().clip(upper=2)
    located = located[located["cell_type"].isin(usable.index[usable])]
    if located.empty:
        offered = "; ".join(
            f"{MODALITIES[m].features} such as {listing(f.names, limit=3)}"
            for m, f in searched.items()
        )
        raise InputError(
            f"The marker list, with names such as {listing(markers['marker'].unique(), limit=3)}, "
            f"does not fit the reference, which has {offered}. Give a list for this tissue and "
            "species with markers=, or name a column of labels with label=."
        )
    _check_species(located, cells)
    return located.reset_index(drop=True)


def marker_levels(located: pd.DataFrame, cells: Cells, clusters: np.ndarray) -> np.ndarray:
    """Clusters × markers: from 0 for background, towards 1 in the cluster where each is highest."""
    levels = np.zeros((clusters.max() + 1, len(located)))
    for modality, assay in cells.assays.items():
        here = ((located["modality"] == modality) & (located["column"] >= 0)).to_numpy()
        if here.any():
            columns, order = np.unique(located["column"][here], return_inverse=True)
            levels[:, here] = _levels(assay, modality, columns, clusters)[:, order]
    return levels


def expression_scores(located: pd.DataFrame, levels: np.ndarray) -> pd.DataFrame:
    """Clusters × types: the mean level of a type's markers, less if its absent ones are there."""
    measured, absent = (located["column"] >= 0).to_numpy(), located["absent"].to_numpy()
    scores = {}
    for name in located["cell_type"].unique():
        own = (located["cell_type"] == name).to_numpy()
        weights = np.where(measured, 1, UNMEASURED) * (own & ~absent)
        against = own & absent & measured
        doubt = levels @ against / max(against.sum(), 1)
        scores[name] = levels @ weights / weights.sum() * (1 - VETO * doubt)
    return pd.DataFrame(scores)


def chance_evidence(
    located: pd.DataFrame, cells: Cells, clusters: np.ndarray, *, seed: int
) -> np.ndarray:
    """Each cluster's best expression score under lists of the same shape but random features."""
    decoys = pd.concat([located] * DECOY_LISTS, ignore_index=True)
    sizes = decoys["modality"].map({m: len(f) for m, f in cells.features.items()}).fillna(1)
    drawn = np.random.default_rng(seed).integers(sizes.to_numpy(int))
    decoys["column"] = np.where(decoys["column"] >= 0, drawn, -1)
    lists = np.hsplit(marker_levels(decoys, cells, clusters), DECOY_LISTS)
    return np.mean([expression_scores(located, levels).max(axis=1) for levels in lists], axis=0)


def overlap_scores(located: pd.DataFrame, ranked: list[np.ndarray], modality: str) -> pd.DataFrame:
    """The paper's rule: |top ∩ markers| / min(|top|, |markers|), for the ranked columns."""
    listed = located[~located["absent"] & located["modality"].isin([modality, ""])]
    scores = {
        name: [
            np.isin(top, own["column"]).sum() / max(min(len(top), len(own)), 1) for top in ranked
        ]
        for name, own in listed.groupby("cell_type", sort=False)
    }
    return pd.DataFrame(scores)


def _levels(assay: Assay, modality: str, columns: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    normalisation = MODALITIES[modality].normalisation
    if assay.scale == "scaled":
        values = assay.matrix[:, columns]
    else:
        values = fit_normaliser(assay.matrix, normalisation).transform(assay.matrix, keep=columns)
    members = sparse.csr_matrix((1.0 * assay.measured, (clusters, np.arange(len(clusters)))))
    sums, sizes = (members @ values).toarray(), np.asarray(members.sum(axis=1))
    means = (sums + PRIOR_CELLS * sums.sum(axis=0) / max(sizes.sum(), 1)) / (sizes + PRIOR_CELLS)
    low, high = means.min(axis=0), means.max(axis=0)
    if normalisation == "log" and assay.scale != "scaled":
        # Zero means something here, so a marker that all clusters share (sorted cells) still counts.
        return (means - np.minimum(low, BACKGROUND)) / (high + FAINT)
    return (means - low) / (high - low + FLAT)


def _columns(markers: Iterable[str], features: Features, modality: str) -> np.ndarray:
    key = antibody_key if MODALITIES[modality].normalisation == "clr" else _gene_key
    known: dict[str, int] = {}
    for names in (features.names, () if features.ids is None else features.ids):
        for column, name in enumerate(names):
            known.setdefault(key(str(name)), column)
    return np.array([known.get(key(marker), -1) for marker in markers], int)


def _gene_key(name: str) -> str:
    """R and Seurat rewrite a name's punctuation, and people its case."""
    return re.sub(r"[-_:]", ".", name.upper())


def _check_species(located: pd.DataFrame, cells: Cells) -> None:
    """Human symbols are in capitals and a mouse's are not; their markers differ too."""
    genes = located[(located["modality"] == "rna") & (located["column"] >= 0)]
    if genes.empty:
        return
    listed, present = genes["marker"].to_numpy(), cells.features["rna"].names[genes["column"]]
    differ = [
        a != a.lower() and a.isupper() != b.isupper() for a, b in zip(listed, present, strict=True)
    ]
    if np.mean(differ) > 0.5:
        first = np.argmax(differ)
        raise InputError(
            f"The marker list seems to be for another species: it has {listed[first]!r} where the "
            f"reference has {present[first]!r}. Give a list for this tissue and species, spelt as "
            "in the reference, with markers=, or name a column of labels with label=."
        )
