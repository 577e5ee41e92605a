from pathlib import Path
import numpy as np, pandas as pd
from scipy import sparse
from phenoweave.cells import *
from phenoweave.io.atomic import atomic
from phenoweave.parameters.preprocessing import ReadOptions

def as_source(data, options=ReadOptions(), *, embedded=False):
    if isinstance(data, Source):
        return data
    if isinstance(data, str | Path):
        import anndata, mudata
        data = mudata.read_h5mu(data) if str(data).endswith("mu") else anndata.read_h5ad(data)
    name = "atac" if str(data.var_names[0]).startswith("chr") else "adt" if "CD11b" in data.var_names else "rna"
    mods = data.mod if hasattr(data, "mod") else {name: data}
    assays = {}
    for m in ("rna", "atac", "adt"):
        if m in mods:
            X = sparse.csr_matrix(mods[m].X, dtype=None if mods[m].X.dtype == np.float64 else np.float32)
            scale = "embedded" if embedded else "scaled" if X.data.min() < 0 else "counts" if (X.data[:999] % 1 == 0).all() else "normalised"
            assays[m] = Assay(X.sorted_indices(), Features(mods[m].var_names.to_numpy(object)), scale)
    return Cells(assays, data.obs.copy(), (), bool(data.uns.get("simulated", False)))

open_source = as_source

def read_table(path, *, columns=()):
    return pd.read_csv(path, dtype=object, keep_default_na=False, na_values=[""])

def write_csv(frame, path):
    with atomic(path) as draft:
        frame.to_csv(draft, index=False)
