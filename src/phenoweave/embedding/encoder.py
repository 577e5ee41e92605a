"""What every method leaves behind: a map from one modality's values to components, in NumPy."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from phenoweave.linalg import product, select_columns
from phenoweave.preprocessing.normalisation import Normaliser
from phenoweave.state import stored


@stored
@dataclass(frozen=True, eq=False)
class Inputs:
    """The values that an embedding reads: some features, normalised and capped at ``ceiling``."""

    columns: np.ndarray
    normaliser: Normaliser | None = None
    ceiling: np.ndarray | None = None

    def transform(self, matrix: sparse.csr_matrix) -> sparse.csr_matrix:
        """Cells × ``columns``."""
        if self.normaliser is None:
            values = select_columns(matrix, self.columns)
        else:
            values = self.normaliser.transform(matrix, keep=self.columns)
        if self.ceiling is None:
            return values
        capped = np.minimum(values.data, self.ceiling.astype(values.dtype)[values.indices])
        return sparse.csr_matrix((capped, values.indices, values.indptr), shape=values.shape)

    def restrict(self, shared: np.ndarray) -> Self:
        """The same, for a matrix that holds only the features at these ascending positions."""
        kept = np.isin(self.columns, shared)
        return replace(
            self,
            columns=np.searchsorted(shared, self.columns[kept]),
            normaliser=self.normaliser and self.normaliser.restrict(shared),
            ceiling=None if self.ceiling is None else self.ceiling[kept],
        )


@stored
@dataclass(frozen=True, eq=False)
class FactorModel:
    """How inputs vary together: x = mean + loadings z + noise, where z is standard normal."""

    mean: np.ndarray
    loadings: np.ndarray  # inputs × factors
    noise: np.ndarray  # each input's own variance

    def evidence(self) -> tuple[np.ndarray, np.ndarray]:
        """``A`` and ``P`` such that E[z | x] = (x − mean) A (I + P)⁻¹."""
        weighted = self.loadings / self.noise[:, None].astype(np.float64)
        return weighted, weighted.T @ self.loadings

    def take(self, kept: np.ndarray) -> "FactorModel":
        """The model of these inputs alone."""
        return FactorModel(self.mean[kept], self.loadings[kept], self.noise[kept])


@stored
@dataclass(frozen=True, eq=False)
class Encoder:
    """Components = (inputs − their mean) @ weights.

    A cell that lacks the modality gets zeros, which is the mean of the training cells.
    """

    inputs: Inputs
    factors: FactorModel
    weights: np.ndarray

    def transform(self, matrix: sparse.csr_matrix) -> np.ndarray:
        """Cells × components. No cell's result depends on another."""
        components = product(self.inputs.transform(matrix), self.weights)
        components -= self.factors.mean @ self.weights
        components[np.diff(matrix.indptr) == 0] = 0
        return components

    def restrict(self, shared: np.ndarray) -> Self:
        """The encoder for a matrix that holds only the features at these ascending positions.

        A missing input takes the value that the others predict for it. That prediction is linear,
        so it folds into the weights and costs nothing per cell.
        """
        kept = np.isin(self.inputs.columns, shared)
        factors = self.factors.take(kept)
        weighted, precision = factors.evidence()
        lost = self.factors.loadings[~kept].T @ self.weights[~kept]
        regained = weighted @ np.linalg.solve(np.eye(len(precision)) + precision, lost)
        weights = (self.weights[kept] + regained).astype(self.weights.dtype)
        return replace(self, inputs=self.inputs.restrict(shared), factors=factors, weights=weights)
