"""LSI beside muon, PCA beside scanpy, and scVI beside scvi-tools' own training."""

from collections.abc import Callable

import numpy as np

from benchmarks.inputs import simulated
from benchmarks.job import Job, Trial

COMPONENTS = 50
WARM_UP_CELLS = 300


def _ours(trial: Trial, modality: str, components: int) -> dict[str, float]:
    from phenoweave.embedding import fit_embedding
    from phenoweave.io import open_source
    from phenoweave.parameters.embedding import EmbeddingOptions

    cells = open_source(simulated(trial, modality=modality)).take()
    options = EmbeddingOptions(components=components)
    few = cells.take(slice(WARM_UP_CELLS))
    fit_embedding(few, options=options, seed=0).transform(few)
    with trial.timed():
        scores = fit_embedding(cells, options=options, seed=trial.seed).transform(cells)[modality]
    np.save(trial.scratch / f"{modality}-components.npy", scores)
    return {"macro F1": _half_split_f1(scores, cells.obs["cell_type"])}


def _peer(trial: Trial, modality: str, embed: Callable) -> dict[str, float]:
    """Also the cosines of the principal angles to our components, where 1 is the same subspace."""
    import anndata
    from scipy.linalg import subspace_angles

    data = anndata.read_h5ad(simulated(trial, modality=modality))
    data.X = data.X.astype(np.float32)
    embed(data[:WARM_UP_CELLS].copy())
    with trial.timed():
        scores = embed(data)
    ours = np.load(trial.scratch / f"{modality}-components.npy")
    cosines = np.cos(subspace_angles(ours.astype(float), scores - scores.mean(axis=0, dtype=float)))
    return {
        "macro F1": _half_split_f1(scores, data.obs["cell_type"]),
        "mean cosine": cosines.mean(),
        "least cosine": cosines.min(),
    }


def _macro_f1(train, train_labels, test, test_labels) -> float:
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import f1_score
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    logistic = LogisticRegression(class_weight="balanced", max_iter=1000)
    model = make_pipeline(StandardScaler(), logistic).fit(train, train_labels)
    return f1_score(test_labels, model.predict(test), average="macro")


def _half_split_f1(scores, labels) -> float:
    labels = np.asarray(labels, dtype=str)
    return _macro_f1(scores[::2], labels[::2], scores[1::2], labels[1::2])


def our_lsi(trial: Trial) -> dict[str, float]:
    return _ours(trial, "atac", COMPONENTS - 1)  # muon's count includes the one for depth


def muon_lsi(trial: Trial) -> dict[str, float]:
    import muon

    def embed(data):
        muon.atac.pp.tfidf(data, log_tf=False, log_idf=False, log_tfidf=True)  # Signac's form
        data.X = data.X.astype(np.float32)
        muon.atac.tl.lsi(data, n_comps=COMPONENTS)
        return data.obsm["X_lsi"]

    return _peer(trial, "atac", embed)


def our_pca(trial: Trial) -> dict[str, float]:
    return _ours(trial, "rna", COMPONENTS)


def _scanpy_pca(trial: Trial, solver: str, *, dense: bool) -> dict[str, float]:
    import scanpy

    def embed(data):
        scanpy.pp.normalize_total(data, target_sum=1e4)
        scanpy.pp.log1p(data)
        scanpy.pp.highly_variable_genes(data, n_top_genes=2000, subset=True)
        scanpy.pp.scale(data, zero_center=dense, max_value=10)
        scanpy.pp.pca(data, COMPONENTS, svd_solver=solver)
        return data.obsm["X_pca"]

    return _peer(trial, "rna", embed)


def scanpy_arpack(trial: Trial) -> dict[str, float]:
    return _scanpy_pca(trial, "arpack", dense=False)


def scanpy_covariance(trial: Trial) -> dict[str, float]:
    return _scanpy_pca(trial, "covariance_eigh", dense=True)


JOBS = {
    "lsi": Job("TF-IDF and LSI", our_lsi, {"muon": muon_lsi}, target=5),
    "pca": Job(
        "Normalisation, variable genes and PCA",
        our_pca,
        {"scanpy, sparse ARPACK": scanpy_arpack, "scanpy, dense covariance": scanpy_covariance},
        target=2,
    ),
}
