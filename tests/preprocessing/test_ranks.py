import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse, stats

from phenoweave.preprocessing.ranks import rank_features


@given(arrays(float, (5, 9), elements=st.integers(0, 4)))
def test_ranks_are_lowest_tied_ranks_and_stay_sparse(dense):
    ranks = rank_features(sparse.csr_matrix(dense))
    np.testing.assert_allclose(ranks.toarray(), (stats.rankdata(dense, "min", axis=1) - 1) / 8)
    assert ranks.nnz == np.count_nonzero(dense)
