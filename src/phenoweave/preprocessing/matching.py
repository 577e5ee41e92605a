"""A query's columns brought onto a reference's features."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from phenoweave.cells import Features
from phenoweave.io.pairing import pair_features
from phenoweave.io.regroup import regroup, targets_of
from phenoweave.state import stored


@stored
@dataclass(frozen=True, eq=False)
class FeatureMatch:
    """Which of a reference's features a query measures, and with which of its own.

    Attributes
    ----------
    shared : ascending positions in the reference's features. The others are unmeasured, not zero.
    links : query features × shared features, 1 where the first counts towards the second.
    """

    shared: np.ndarray
    links: sparse.csr_matrix
    notes: tuple[str, ...] = ()

    def apply(self, matrix: sparse.csr_matrix) -> sparse.csr_matrix:
        """The query's cells × shared features. It is the same matrix if nothing has to move."""
        if matrix.shape[1] != self.links.shape[0]:
            raise ValueError("The matrix does not have the features that were matched.")
        if np.diff(self.links.indptr).max() > 1:  # a peak that serves two genes
            return (matrix @ self.links).sorted_indices()
        return regroup(matrix, targets_of(self.links), len(self.shared))


def match_features(reference: Features, query: Features, modality: str) -> FeatureMatch:
    """Match genes by identifier and then by name, antibodies by target, and peaks by overlap.

    Raises ``InputError`` if the two seem to be of different species or genome builds, or share
    too few features.
    """
    links, notes = pair_features(reference, query, modality)
    shared = np.flatnonzero(links.getnnz(axis=0))
    return FeatureMatch(shared, links[:, shared], tuple(notes))
