"""Streaming a compressed h5ad file, writing scores, and the jobs on very large files.

The files repeat 20,000 simulated cells under new barcodes. Their compressed chunks are copied, so
that a million cells take seconds to write and cost as much to read as any others.
"""

import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.job import ROOT, Job, Trial

DISTINCT_CELLS = 20_000
GENES = 20_000
STREAMED = {"small": 20_000, "large": 200_000}
QUERY = {"small": 50_000, "large": 1_000_000}
REFERENCE = {"small": 60_000, "large": 500_000}


def _simulated(trial: Trial, role: str, cells: int):
    from phenoweave.parameters.simulation import SimulationOptions
    from phenoweave.simulation import simulate

    options = SimulationOptions(cells=cells, query_cells=cells, genes=GENES, peaks=0)
    data = simulate(options, role=role, seed=trial.seed)
    data["rna"].obs = data.obs[["cell_type"]]
    return data["rna"]


def repeated(trial: Trial, role: str, cells: int) -> Path:
    """A gzip-compressed h5ad file of so many cells, chunked as anndata would."""
    import h5py
    import numpy as np
    from anndata.io import write_elem

    from phenoweave.io import atomic

    path = trial.scratch / f"repeated-{trial.seed}-{role}-{cells}.h5ad"
    if path.exists():
        return path
    base = _simulated(trial, role, DISTINCT_CELLS)
    with atomic(path) as draft, h5py.File(draft, "w") as file:
        settings = {"compression": "gzip", "chunks": True, "maxshape": (None,)}
        size = base.X.nnz * cells // DISTINCT_CELLS
        chunk = file.create_dataset(None, (size,), "f4", compression="gzip").chunks[0]
        period = base.X.nnz // chunk * chunk  # cuts one cell short
        starts = base.X.indptr[base.X.indptr < period].astype(np.int64)
        copy, row = np.divmod(np.arange(cells + 1), len(starts))
        indptr = copy * period + starts[row]
        for key in ("data", "indices"):
            values = getattr(base.X, key)[:period]
            stored = file.create_dataset(f"X/{key}", data=values, **settings | {"chunks": (chunk,)})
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


def _command(trial: Trial, pipeline: str, **settings: object) -> None:
    """Run the whole command, and record its time and peak memory in place of this process's."""
    import os

    params = ",".join(f"{key}={value}" for key, value in settings.items())
    command = [sys.executable, "-m", "phenoweave", "--pipelines", pipeline, "--params", params]
    start = time.perf_counter()
    process = subprocess.Popen(command, cwd=ROOT, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(status, command)
    trial.seconds, trial.peak_mib = time.perf_counter() - start, usage.ru_maxrss / 1024


JOBS = {
    "stream": Job(
        "Read a compressed h5ad, checked and by block", stream, {"anndata": stream_anndata}, 2
    ),
    "csv": Job("Write 30 scores per cell as CSV", csv, {"pandas": csv_pandas}, 2),
}
