"""Streaming a compressed h5ad file, writing scores, and the jobs on very large files.

The files repeat 20,000 simulated cells under new barcodes. Their compressed chunks are copied, so
that a million cells take seconds to write and cost as much to read as any others.
"""

import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.job import ROOT, Job, Trial

DISTINCT_CELLS = 20_000
GENES = 20_000
STREAMED = {"small": 20_000, "large": 200_000}
QUERY = {"small": 50_000, "large": 1_000_000}
REFERENCE = {"small": 60_000, "large": 500_000}


def _simulated(trial: Trial, role: str, cells: int):
    import numpy as np

    from phenoweave.parameters.simulation import SimulationOptions
    from phenoweave.simulation import simulate

    options = SimulationOptions(cells=cells, query_cells=cells, genes=GENES, peaks=0)
    data = simulate(options, role=role, seed=trial.seed)
    rna = data["rna"]
    rna.obs = data.obs[["cell_type"]]
    # About a thousand genes a cell, so that anndata can hold a million cells in 8 GB.
    rna.X.data[:] = np.random.default_rng(trial.seed).binomial(rna.X.data.astype(int), 0.3)
    rna.X.eliminate_zeros()
    return rna


def repeated(trial: Trial, role: str, cells: int) -> Path:
    """A gzip-compressed h5ad file of so many cells, chunked as anndata would."""
    import h5py
    import numpy as np
    from anndata.io import write_elem

    from phenoweave.io import atomic

    path = trial.scratch / f"repeated-{trial.seed}-{role}-{cells}.h5ad"
    if path.exists():
        return path
    base = _simulated(trial, role, min(cells + 100, DISTINCT_CELLS))
    with atomic(path) as draft, h5py.File(draft, "w") as file:
        size = base.X.nnz * cells // base.n_obs
        chunk = file.create_dataset(None, (size,), "f4", compression="gzip").chunks[0]
        period = base.X.nnz // chunk * chunk  # cuts one cell short
        starts = base.X.indptr[base.X.indptr < period].astype(np.int64)
        copy, row = np.divmod(np.arange(cells + 1), len(starts))
        indptr = copy * period + starts[row]
        for key in ("data", "indices"):
            values = getattr(base.X, key)[:period]
            stored = file.create_dataset(
                f"X/{key}", data=values, chunks=(chunk,), maxshape=(None,), compression="gzip"
            )
            packed = [stored.id.read_direct_chunk((at,))[1] for at in range(0, period, chunk)]
            stored.resize((indptr[-1],))
            for at in range(period, indptr[-1], chunk):
                stored.id.write_direct_chunk((at,), packed[at % period // chunk])
        file["X/indptr"] = indptr
        encoding = {"encoding-type": "csr_matrix", "encoding-version": "0.1.0"}
        file["X"].attrs.update(encoding | {"shape": (cells, GENES)})
        write_elem(file, "obs", base.obs.iloc[row[:-1]].set_axis([f"c{i}" for i in range(cells)]))
        write_elem(file, "var", base.var)
        file.attrs.update({"encoding-type": "anndata", "encoding-version": "0.1.0"})
    return path


def stream(trial: Trial) -> dict[str, float]:
    from phenoweave.io import open_source
    from phenoweave.parallel import map_tasks

    path = repeated(trial, "query", STREAMED[trial.size])
    open_source(path).take(slice(10))  # loads the compiled kernels
    with trial.timed():
        source = open_source(path)
        sizes = map_tasks(lambda rows: source.take(rows).assays["rna"].matrix.nnz, source.blocks())
        values = sum(sizes)
    return {"million_values": values / 1e6}


def _anndata_read(trial: Trial, cells: int) -> dict[str, float]:
    import anndata

    path = repeated(trial, "query", cells)
    with trial.timed():
        data = anndata.read_h5ad(path)
    return {"million_values": data.X.nnz / 1e6}


def stream_anndata(trial: Trial) -> dict[str, float]:
    return _anndata_read(trial, STREAMED[trial.size])


def _write_scores(trial: Trial, write) -> dict[str, float]:
    import numpy as np
    import pandas as pd

    values = np.random.default_rng(trial.seed).normal(size=(QUERY[trial.size], 30))
    cells = pd.Index([f"c{i}" for i in range(len(values))], name="cell")
    scores = pd.DataFrame(values.astype(np.float32), cells).add_prefix("type ")
    with TemporaryDirectory(dir=trial.scratch) as folder:
        with trial.timed():
            write(scores, Path(folder, "scores.csv"))
        back = pd.read_csv(Path(folder, "scores.csv"), index_col=0, nrows=1000).astype(np.float32)
    return {"largest_error": (back - scores[:1000]).abs().max(axis=None)}


def csv(trial: Trial) -> dict[str, float]:
    from phenoweave.io import write_csv

    return _write_scores(trial, write_csv)


def csv_pandas(trial: Trial) -> dict[str, float]:
    return _write_scores(trial, lambda scores, path: scores.to_csv(path))


# Reports the peak memory of a command. A child's figure starts from that of its parent, so this
# small process stands between the benchmark and the command.
_MEASURED = (
    "import resource, subprocess, sys;"
    "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def _command(trial: Trial, pipeline: str, workspace: Path, **settings: object) -> None:
    """Run the whole command, tracked, and record its time and peak memory."""
    settings |= {"workspace": workspace, "tracking.uri": f"sqlite:///{workspace.parent}/mlflow.db"}
    params = ",".join(f"{key}={value}" for key, value in settings.items())
    command = [sys.executable, "-m", "kedro", "run", "--pipelines", pipeline, "--params", params]
    start = time.perf_counter()
    peak = subprocess.check_output([sys.executable, "-c", _MEASURED, *command], cwd=ROOT)
    trial.seconds, trial.peak_mib = time.perf_counter() - start, int(peak) / 1024


def _train_and_annotate(trial: Trial, reference: int, query: int, *, copy: bool, timed: str):
    import pandas as pd

    from phenoweave.io import open_source
    from phenoweave.metrics import macro_f1

    cells = repeated(trial, "query", query)
    with TemporaryDirectory(dir=trial.scratch) as folder:
        trained, annotated = Path(folder, "trained"), Path(folder, "annotated")
        other = replace(trial)
        _command(
            trial if timed == "train" else other,
            "train",
            trained,
            reference=repeated(trial, "reference", reference),
            label="cell_type",
        )
        _command(
            trial if timed == "annotate" else other,
            "annotate",
            annotated,
            query=cells,
            model=trained / "results" / "model.phenoweave",
            **{"outputs.annotated_copy": copy},
        )
        called = pd.read_csv(annotated / "results" / "annotations.csv")["best_label"]
    return {"macro_f1": macro_f1(open_source(cells).obs["cell_type"], called)}


def annotate(trial: Trial) -> dict[str, float]:
    return _train_and_annotate(trial, 10_000, QUERY[trial.size], copy=False, timed="annotate")


def annotate_with_copy(trial: Trial) -> dict[str, float]:
    return _train_and_annotate(trial, 10_000, QUERY[trial.size], copy=True, timed="annotate")


def only_read(trial: Trial) -> dict[str, float]:
    return _anndata_read(trial, QUERY[trial.size])


def train(trial: Trial) -> dict[str, float]:
    return _train_and_annotate(trial, REFERENCE[trial.size], 20_000, copy=False, timed="train")


JOBS = {
    "stream": Job(
        "Read a compressed h5ad, checked and by block", stream, {"anndata": stream_anndata}, 2
    ),
    "csv": Job("Write 30 scores per cell as CSV", csv, {"pandas": csv_pandas}, 2),
    "million": Job(
        "Annotate a compressed h5ad of 50,000 or 1,000,000 cells, whole command",
        annotate,
        {"anndata, only reading it": only_read, "with the annotated copy": annotate_with_copy},
        0.5,
    ),
    "huge-reference": Job("Train on 60,000 or 500,000 cells, whole command", train),
}
