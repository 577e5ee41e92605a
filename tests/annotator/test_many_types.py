import anndata as ad
import numpy as np
import pandas as pd
from scipy import sparse

import phenoweave as pw


def test_hundreds_of_types_are_told_apart_nearly_as_well_as_by_their_true_rates():
    rng, types, genes = np.random.default_rng(0), 240, 2500
    own = rng.normal(0, 1.2, (types, genes)) * (rng.random((types, genes)) < 0.06)
    rates = np.exp(rng.normal(0, 1, genes) + own)
    rates *= 700 / rates.sum(axis=1, keepdims=True)

    def cells(each):
        codes = np.repeat(np.arange(types), each)
        obs = pd.DataFrame({"type": codes.astype(str)}).rename(str).radd("t")
        var = pd.DataFrame(index=[f"G{gene}" for gene in range(genes)])
        return ad.AnnData(sparse.csr_matrix(rng.poisson(rates[codes]), dtype="f4"), obs, var), codes

    (reference, _), (query, codes) = cells(20), cells(3)
    bayes = ((query.X @ np.log(rates).T).argmax(axis=1) == codes).mean()
    table = pw.Annotator().fit(reference, "type").predict(query)
    right = table["best_label"].to_numpy() == query.obs["type"].to_numpy()
    assert right.mean() > bayes - 0.04
    assert right[table["status"] == "confident"].mean() > 0.95
