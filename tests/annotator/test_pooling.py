import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import phenoweave as pw
from phenoweave.annotator.pooling import pool_cells
from phenoweave.core.cells import Assay, Cells, Features


def pooled(sizes, seed, **options):
    rng = np.random.default_rng(seed)
    codes = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    counts = rng.poisson(0.7, (len(codes), 30)) + np.eye(30)[0]
    assay = Assay(sparse.csr_matrix(counts.astype("f4")), Features(np.arange(30).astype(str)))
    cells = Cells({"rna": assay}, pd.DataFrame(index=range(len(codes))))
    components = rng.normal(size=(len(codes), 3))
    return pool_cells(cells, np.arange(len(codes)), codes, components, **options), counts, codes


def members(pools):
    return np.split(pools.rows, np.cumsum(pools.sizes)[:-1])


@given(st.lists(st.integers(1, 40), min_size=2, max_size=5), st.integers(0, 99))
def test_pools_partition_each_type_and_hold_five_cells_where_it_has_them(sizes, seed):
    strata = pd.DataFrame(
        {"state": np.random.default_rng(seed).choice(["a", "b", None], sum(sizes))}
    )
    pools, counts, codes = pooled(sizes, seed, strata=strata)
    assert sorted(pools.rows) == list(range(sum(sizes)))
    assert (pools.sizes >= np.minimum(5, np.array(sizes)[pools.codes])).all()
    assert all(
        (codes[rows] == code).all() for rows, code in zip(members(pools), pools.codes, strict=True)
    )
    sums = [counts[rows].sum(axis=0) for rows in members(pools)]
    np.testing.assert_array_equal(pools.assays["rna"].sums.toarray(), sums)


@given(st.integers(0, 99))
def test_detections_stay_with_their_sums_where_signed_values_cancel(seed):
    rng = np.random.default_rng(seed)
    values = np.c_[np.ones(40), rng.integers(-1, 2, (40, 8))].astype("f4")
    assay = Assay(sparse.csr_matrix(values), Features(np.arange(9).astype(str)), "embedded")
    cells = Cells({"rna": assay}, pd.DataFrame(index=range(40)))
    pools = pool_cells(cells, np.arange(40), np.arange(40) % 2, rng.normal(size=(40, 3)))
    stored = pools.assays["rna"]
    sums = np.array([values[rows].sum(axis=0) for rows in members(pools)])
    detections = np.array([(values[rows] != 0).sum(axis=0) for rows in members(pools)])
    np.testing.assert_array_equal(stored.sums.toarray(), sums)
    np.testing.assert_array_equal(stored.detections, detections[sums != 0])


def test_pools_mix_donors_and_keep_conditions_apart():
    condition, donor = np.arange(400) % 2, np.arange(400) // 100
    pools, *_ = pooled([200, 200], 0, strata=pd.DataFrame({"c": condition}), batches=donor)
    assert all(len(set(condition[rows])) == 1 for rows in members(pools))
    assert all(len(set(donor[rows])) > 1 for rows in members(pools))


def test_pseudo_cells_have_the_detection_rates_and_means_of_the_cells():
    pools, counts, codes = pooled([300, 300], 0)
    drawn, own = pools.pseudo_cells("rna").matrix.toarray(), pools.codes[pools.origins] == 0
    np.testing.assert_array_equal(
        (drawn[own] > 0).sum(axis=0), (counts[codes == 0] > 0).sum(axis=0)
    )
    np.testing.assert_allclose(drawn.mean(axis=0), counts.mean(axis=0), rtol=0.1)


def test_a_model_keeps_only_sums_of_five_cells(tissue):
    reference = tissue(300, 0)
    pools = pw.Annotator().fit(reference, "type").model_.summary.pools
    assert pools.sizes.min() >= 5
    sums = [reference.X[rows].toarray().sum(axis=0) for rows in members(pools)]
    np.testing.assert_array_equal(pools.assays["rna"].sums.toarray(), sums)
