import os
import time

import pandas as pd
import pytest
from distributed import LocalCluster

import phenoweave as pw
from phenoweave import cells
from phenoweave.parallel import map_tasks


@pytest.fixture(scope="module")
def scheduler():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        yield cluster.scheduler_address


def test_a_cluster_gives_the_local_results(kedro_run, workspace, finished, scheduler):
    for partition in workspace.glob("0*/replicate_*/*.state"):
        partition.unlink()
    kedro_run(workspace, scheduler=scheduler)
    for name in ("annotations.csv", "phenotype_scores.csv", "metrics.csv"):
        assert (workspace / "results" / name).read_text() == (
            finished / "results" / name
        ).read_text()


def test_killing_a_worker_loses_no_block(finished, files, scheduler, tmp_path, monkeypatch):
    model = pw.load_model(finished / "results" / "model.phenoweave")
    expected = model.predict(files / "query.h5mu")
    killed = tmp_path / "killed"

    class Fatal(int):
        """A block's first row, which kills the first worker that reads it."""

        def __reduce__(self):
            return arrive, (int(self), os.getpid())

    def arrive(row, home):
        from distributed import get_worker

        if os.getpid() != home and not killed.exists() and get_worker():
            killed.touch()
            os.kill(os.getpid(), 9)
        return row

    def blocks(source, size=25):
        return [
            slice(Fatal(at) if at == 75 else at, at + size) for at in range(0, len(source), size)
        ]

    monkeypatch.setattr(cells.Source, "blocks", blocks)
    pd.testing.assert_frame_equal(
        model.predict(files / "query.h5mu", scheduler=scheduler), expected
    )
    assert killed.exists()


def test_tasks_run_in_both_workers_and_return_in_order(scheduler):
    def task(number):
        time.sleep(0.05)
        return number, os.getpid()

    numbers, processes = zip(*map_tasks(task, range(40), scheduler=scheduler), strict=True)
    assert list(numbers) == list(range(40))
    assert os.getpid() not in processes
