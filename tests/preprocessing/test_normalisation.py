import numpy as np
import pytest
from scipy import sparse

from phenoweave.preprocessing.normalisation import fit_normaliser

NAMES = ["log", "tfidf", "clr"]


@pytest.fixture(scope="module")
def counts():
    rng = np.random.default_rng(0)
    return rng.poisson((0.3 + rng.gamma(1, 5, 60)) * rng.uniform(0.5, 2, (80, 1))).astype(float)


def by_formula(name, reference, query):
    shares = query / query.sum(axis=1, keepdims=True)
    if name == "clr":
        return np.log1p(query) - np.log1p(query).mean(axis=1, keepdims=True)
    idf = len(reference) / reference.sum(axis=0) if name == "tfidf" else 1
    return np.log1p(1e4 * shares * idf)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-5), (np.float64, 1e-12)])
def test_follows_the_formula_with_the_references_statistics(counts, name, dtype, tolerance):
    reference, query = (sparse.csr_matrix(part, dtype=dtype) for part in np.split(counts, [50]))
    result = fit_normaliser(reference, name).transform(query)
    assert result.dtype == dtype
    expected = by_formula(name, counts[:50], counts[50:])
    np.testing.assert_allclose(result.toarray(), expected, atol=tolerance)
    np.testing.assert_array_equal(query.toarray(), counts[50:])


@pytest.mark.parametrize("name", NAMES)
def test_totals_cover_the_features_that_are_not_kept(counts, name):
    matrix, keep = sparse.csr_matrix(counts), np.array([3, 10, 11])
    kept = fit_normaliser(matrix, name).transform(matrix, keep=keep)
    np.testing.assert_allclose(kept.toarray(), by_formula(name, counts, counts)[:, keep])


@pytest.mark.parametrize("name", NAMES)
def test_empty_cells_stay_empty_and_change_nothing(counts, name):
    padded = sparse.csr_matrix(np.vstack([np.zeros((5, 60)), counts]))
    result = fit_normaliser(padded, name).transform(padded)
    assert result[:5].nnz == 0
    np.testing.assert_allclose(result[5:].toarray(), by_formula(name, counts, counts))


@pytest.mark.parametrize("name", NAMES)
def test_unmeasured_features_do_not_shift_the_others(counts, name):
    rarest = np.sort(np.argsort(counts.sum(axis=0))[:35])
    normaliser = fit_normaliser(sparse.csr_matrix(counts), name).restrict(rarest)
    result = normaliser.transform(sparse.csr_matrix(counts[:, rarest])).toarray()
    assert abs(np.mean(result - by_formula(name, counts, counts)[:, rarest])) < 0.02


def test_a_peak_that_the_reference_never_saw_gets_no_weight():
    normaliser = fit_normaliser(sparse.csr_matrix([[1.0, 0.0]]), "tfidf")
    result = normaliser.transform(sparse.csr_matrix([[1.0, 1.0]]))
    np.testing.assert_allclose(result.toarray(), [[np.log1p(5000), 0]])
