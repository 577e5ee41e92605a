import numpy as np
import pytest
from scipy import sparse

from phenoweave import PhenotypeSpace
from phenoweave.phenotype_space.examples import Examples
from phenoweave.phenotype_space.shift import platform_shift
from phenoweave.phenotype_space.tuning import feature_losses


@pytest.fixture
def examples():
    types = np.repeat(np.array(["B", "T"], dtype=object), [30, 970])
    response = np.c_[types == "T", np.arange(1000) % 2] * 2.0 - 1
    return Examples(sparse.csr_matrix(response + 1), response, types, np.ones(1000))


def test_pools_sum_their_cells_and_average_their_labels(examples):
    pools = examples.pooled(40, 15, mean=False, seed=0)
    assert pools.types.tolist() == ["B"] * 40 + ["T"] * 40
    np.testing.assert_allclose(pools.matrix.toarray(), 15 * (pools.response + 1))
    assert set(pools.response[:, 0]) == {-1, 1}
    assert np.abs(pools.response[:, 1]).max() < 1
    assert len(examples.pooled(0.05, 15, mean=True, seed=0)) == 2 + 49


def test_thinning(examples):
    assert np.unique(examples.subsample(0.1, seed=0).types, return_counts=True)[1].tolist() == [
        30,
        97,
    ]
    capped = examples.capped(100, seed=0)
    assert [capped.weights[capped.types == t].sum() for t in "BT"] == pytest.approx([30, 970])


def test_tuning_takes_the_least_loss(reference):
    space = PhenotypeSpace(tune="components+features").fit(reference[:200].copy(), "cell_type")
    (part,) = space.space_.parts
    best = part.tuning.loc[part.tuning.groupby("setting").loss.idxmin()].set_index("setting").value
    assert (part.recipe.options.components, part.recipe.options.features) == (
        best.components,
        best.features,
    )
    assert 3 <= best.components <= 10


def test_selection_inside_folds_finds_nothing_in_noise(space):
    rng = np.random.default_rng(0)
    response = rng.choice([-1.0, 1.0], (120, 1))
    noise = Examples(
        sparse.csr_matrix(rng.poisson(1.0, (120, 160)) * 1.0),
        response,
        np.full(120, ""),
        np.ones(120),
    )
    fold = noise.take(np.arange(60)), noise.take(np.arange(60, 120))
    assert min(feature_losses(space.space_.parts[0].recipe, fold, [10, 30])) > 1


def test_only_a_shift_that_types_share_is_removed():
    expected, memberships = 2 * np.eye(3) - 1, np.repeat(np.eye(3), [200, 50, 20], axis=0)
    shift = np.array([0.5, -0.2, 0.0])
    scores = memberships @ expected + shift
    np.testing.assert_allclose(platform_shift(scores, memberships, expected), shift)
    assert not platform_shift(scores[:200], memberships[:200], expected).any()
    in_one_type = memberships @ expected + np.outer(memberships[:, 0], shift)
    np.testing.assert_allclose(platform_shift(in_one_type, memberships, expected), 0, atol=1e-12)
