"""Embed every modality of some cells, and apply that embedding to others."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from phenoweave.cells import Cells, Features
from phenoweave.embedding.encoder import Encoder
from phenoweave.embedding.linear import fit_ready_made
from phenoweave.embedding.methods import find_method
from phenoweave.embedding.training_set import TrainingSet
from phenoweave.modalities import MODALITIES
from phenoweave.parameters.embedding import EmbeddingOptions
from phenoweave.preprocessing import FeatureMatch, find_column, match_features
from phenoweave.state import stored


@stored
@dataclass(frozen=True, eq=False)
class Embedding:
    """One fitted encoder per modality, for cells with these ``features``."""

    method: str
    features: dict[str, Features]
    encoders: dict[str, Encoder]
    matches: dict[str, FeatureMatch] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def transform(self, cells: Cells) -> dict[str, np.ndarray]:
        """Cells × components, for each modality that both the cells and the embedding have."""
        ready = self.for_query(cells.features)
        components = {}
        for modality, encoder in ready.encoders.items():
            matrix = cells.assays[modality].matrix
            if modality in ready.matches:
                matrix = ready.matches[modality].apply(matrix)
            components[modality] = encoder.transform(matrix)
        return components

    def for_query(self, features: Mapping[str, Features]) -> Self:
        """The embedding for a query with other features. Call it once, before many blocks."""
        encoders = {m: encoder for m, encoder in self.encoders.items() if m in features}
        matches, notes = dict(self.matches), self.notes
        for modality, encoder in encoders.items():
            ours, theirs = self.features[modality], features[modality]
            if ours is not theirs and not np.array_equal(ours.names, theirs.names):
                match = matches[modality] = match_features(ours, theirs, modality)
                encoders[modality] = encoder.restrict(match.shared)
                notes += tuple(match.notes)
        shared = {modality: features[modality] for modality in encoders}
        return replace(self, features=shared, encoders=encoders, matches=matches, notes=notes)


def fit_embedding(
    cells: Cells,
    method: str = "linear",
    options: EmbeddingOptions = EmbeddingOptions(),  # noqa: B008
    *,
    seed: int,
    batch: str | ArrayLike | None = None,
    copies: np.ndarray | None = None,
) -> Embedding:
    """Fit each modality on the cells that have it. Ready-made components pass through."""
    chosen = find_method(method)
    if batch is None:
        batch = np.zeros(len(cells))
    samples = np.asarray(find_column(cells.obs, batch) if isinstance(batch, str) else batch)
    weights = np.ones(len(cells), dtype=int) if copies is None else copies
    encoders = {}
    for modality, assay in cells.assays.items():
        rows = assay.measured
        training = TrainingSet(
            assay.matrix if rows.all() else assay.matrix[rows],
            assay.scale,
            MODALITIES[modality],
            weights[rows],
            pd.factorize(samples[rows], use_na_sentinel=False)[0],
            options,
            seed,
        )
        encoders[modality] = (fit_ready_made if assay.scale == "embedded" else chosen.fit)(training)
    return Embedding(method, dict(cells.features), encoders)
