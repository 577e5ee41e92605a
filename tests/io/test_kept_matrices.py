import anndata as ad
import numpy as np
import pandas as pd
from scipy import sparse

from phenoweave import io
from phenoweave.io.values import matrices


def test_what_stays_in_memory_is_bounded_over_all_files(tmp_path, monkeypatch):
    counts = np.random.default_rng(0).integers(1, 9, (4, 1200, 30)).astype(np.float32)
    var = pd.DataFrame(index=[f"G{gene}" for gene in range(30)])
    for number, values in enumerate(counts):
        obs = pd.DataFrame(index=[f"s{number}c{cell}" for cell in range(1200)])
        ad.AnnData(sparse.csr_matrix(values), obs, var).write_h5ad(tmp_path / f"s{number}.h5ad")
    monkeypatch.setattr(matrices, "_KEPT", 1.5 * counts[0].size)
    monkeypatch.setattr(matrices, "_keeping", type(matrices._keeping)())
    source = io.open_source(tmp_path / "*.h5ad")
    source.take()

    opened, open_store = set(), matrices.open_store
    monkeypatch.setattr(matrices, "open_store", lambda path: opened.add(path) or open_store(path))
    np.testing.assert_array_equal(source.take().assays["rna"].matrix.toarray(), np.vstack(counts))
    assert len(opened) == 3
