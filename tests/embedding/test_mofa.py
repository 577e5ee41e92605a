import numpy as np
import pytest

from phenoweave.embedding import fit_embedding
from phenoweave.parameters.embedding import EmbeddingOptions

OPTIONS = EmbeddingOptions(components=3, variable_features=100)


@pytest.fixture(scope="module")
def views():
    """Two noisy views of the same two factors."""
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(400, 2))
    seen = {
        m: factors @ rng.normal(size=(2, 20)) + rng.normal(0, 3, (400, 20)) for m in ("rna", "adt")
    }
    return factors, seen


def unexplained(factors, components):
    return (
        np.linalg.lstsq(np.c_[components, np.ones(len(factors))], factors)[1].sum() / factors.size
    )


def test_held_out_factors_are_recovered_better_together(views, cells_of):
    factors, seen = views
    cells = cells_of("scaled", **seen)
    components = fit_embedding(cells.take(slice(300)), "mofa", OPTIONS, seed=0).transform(cells)
    errors = {name: unexplained(factors[300:], z[300:]) for name, z in components.items()}
    assert errors["rna+adt"] < 0.8 * min(errors["rna"], errors["adt"])
    assert errors["rna+adt"] < 0.3


def test_a_cell_that_lacks_a_modality_gets_the_posterior_given_the_other(views, cells_of):
    _, seen = views
    embedding = fit_embedding(cells_of("scaled", **seen), "mofa", OPTIONS, seed=0)
    query = cells_of("scaled", rna=seen["rna"][:5], adt=np.zeros((5, 20)))

    model = embedding.together.evidence["rna"].factors
    covariance = model.loadings @ model.loadings.T + np.diag(model.noise)
    expected = (seen["rna"][:5] - model.mean) @ np.linalg.solve(covariance, model.loadings)
    np.testing.assert_allclose(embedding.transform(query)["rna+adt"], expected, atol=1e-4)


def test_one_modalitys_factors_owe_nothing_to_the_other(views, cells_of):
    cells = cells_of("scaled", **views[1])
    both, alone = (fit_embedding(c, "mofa", OPTIONS, seed=0) for c in (cells, cells.only("rna")))
    np.testing.assert_array_equal(both.transform(cells)["rna"], alone.transform(cells)["rna"])
