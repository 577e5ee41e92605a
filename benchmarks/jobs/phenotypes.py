"""Phenotype space: the regression beside ikpls, and the whole method at a CITE-seq study's size."""

from benchmarks.inputs import ROLES, simulated
from benchmarks.job import Job, Trial

# Reference and query cells, as in Mao et al.'s CITE-seq study.
STUDY_CELLS = {"small": (6_500, 9_700), "large": (65_000, 97_000)}


def _normalised(trial: Trial):
    """Log-normalised reference and query, the ±1 response, and the query's true columns."""
    import anndata as ad
    import numpy as np

    reference, query = (ad.read_h5ad(simulated(trial, role)) for role in ("reference", "query"))
    for data in (reference, query):
        data.X = data.X.astype(np.float32)
        per_value = np.repeat(data.X.sum(axis=1).A1, np.diff(data.X.indptr))
        data.X.data = np.log1p(1e4 * data.X.data / per_value)
    types, codes = np.unique(reference.obs["cell_type"], return_inverse=True)
    truth = np.searchsorted(types, query.obs["cell_type"].to_numpy(object))
    return reference.X, query.X, 2 * np.eye(len(types))[codes] - 1, truth


def _quality(scores, truth) -> dict[str, float]:
    return {"accuracy": (scores.argmax(axis=1) == truth).mean(), "score sd": scores.std()}


def sparse_pls(trial: Trial) -> dict[str, float]:
    import tracemalloc

    from phenoweave.phenotype_space.regression import fit_regression

    reference, query, response, truth = _normalised(trial)

    def run():
        return fit_regression(reference, response, components=response.shape[1]).predict(query)

    run()
    with trial.timed():
        scores = run()
    tracemalloc.start()
    run()
    extra = tracemalloc.get_traced_memory()[1] / (reference.data.nbytes + reference.indices.nbytes)
    return _quality(scores, truth) | {"extra memory / input": extra}


def ikpls(trial: Trial, **settings) -> dict[str, float]:
    from ikpls.numpy import PLS

    reference, query, response, truth = _normalised(trial)
    components = response.shape[1]
    with trial.timed():
        model = PLS(algorithm=1, scale_X=False, scale_Y=False, **settings)
        model.fit(reference.toarray(), response, components)
        scores = model.predict(query.toarray(), components)
    return _quality(scores, truth)


def ikpls_float32(trial: Trial) -> dict[str, float]:
    import numpy as np

    return ikpls(trial, dtype=np.float32, copy=False)


def estimator(trial: Trial) -> dict[str, float]:
    import anndata as ad

    from phenoweave import PhenotypeSpace

    reference, query = (ad.read_h5ad(simulated(trial, role)) for role in ("reference", "query"))
    PhenotypeSpace().fit(reference[:300].copy(), "cell_type").predict(query[:300].copy())
    with trial.timed():
        labels = PhenotypeSpace().fit(reference, "cell_type").predict(query)["cell_type"]
    return {"accuracy": (labels.to_numpy() == query.obs["cell_type"].to_numpy()).mean()}


def cite_seq_study(trial: Trial) -> dict[str, float]:
    import numpy as np

    import phenoweave as pw
    from phenoweave.parameters.simulation import SimulationOptions

    cells, query_cells = STUDY_CELLS[trial.size]
    both = {"reference_modalities": "rna+adt", "query_modalities": "rna+adt"}
    options = SimulationOptions(cells=cells, query_cells=query_cells, genes=20_000, **both)
    files = {role: trial.scratch / f"cite-{trial.size}-{trial.seed}-{role}.h5mu" for role in ROLES}
    for role, file in files.items():
        if not file.exists():
            data = pw.simulate(options, role=role, seed=trial.seed)
            # With the 14 types and 2 conditions, 44 arbitrary donors make 60 phenotypes.
            data.obs["donor"] = (np.arange(data.n_obs) % 44).astype(str)
            data.write_h5mu(file)
            del data
    with trial.timed():
        space = pw.PhenotypeSpace().fit(files["reference"], ["cell_type", "condition", "donor"])
        scored = space.score(files["query"])
    truth = scored.query.obs["cell_type"].to_numpy()
    return {"accuracy": (scored.labels()["rna:cell_type"].to_numpy() == truth).mean()}


JOBS = {
    "pls": Job(
        "Phenotype-space fit and scores, normalised cells",
        sparse_pls,
        {"ikpls": ikpls, "ikpls, float32 in place": ikpls_float32},
        target=10,
        isolated=("ikpls", "ikpls, float32 in place"),
    ),
    "phenotype_space": Job(
        "PhenotypeSpace from counts, with quality control and adaptation", estimator
    ),
    "cite_seq_study": Job(
        "60 phenotypes in RNA and protein, at a CITE-seq study's size", cite_seq_study
    ),
}
