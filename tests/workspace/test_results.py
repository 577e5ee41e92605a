import itertools
import os
import sys

import pytest

from phenoweave.workspace.lineage import sha256
from phenoweave.workspace.results import Delivery, Manifest, Results


def publish(workspace, version, **files):
    folder = workspace / "catalog" / version
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / f"{name}.csv").write_text(text)
    Results(workspace).publish({"data": Delivery(version, folder)}, Manifest(run=version))


def contents(workspace):
    return {path.stem: path.read_text() for path in (workspace / "results").glob("*.csv")}


def test_stale_files_go_and_the_users_own_stay(tmp_path):
    publish(tmp_path, "1", a="old", b="old", c="old", stale="old")
    (tmp_path / "results" / "c.csv").write_text("corrected too")
    (tmp_path / "results" / "mine.csv").write_text("notes")
    (tmp_path / "results" / "b.csv").write_text("corrected")
    publish(tmp_path, "2", a="new", b="new")
    assert contents(tmp_path) == {
        "a": "new",
        "b": "new",
        "b.edited-2": "corrected",
        "c.edited-2": "corrected too",
        "mine": "notes",
    }
    assert (tmp_path / "catalog" / "1" / "b.csv").read_text() == "old"


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_kill_before_any_file_operation_leaves_whole_results(tmp_path):
    outcomes = set()
    for fatal in itertools.count():
        workspace = tmp_path / str(fatal)
        publish(workspace, "1", a="old", b="old")
        if not (child := os.fork()):
            operations = itertools.count()

            def die(event, _, fatal=fatal, operations=operations):
                if event.startswith(("open", "os.", "shutil.")) and next(operations) == fatal:
                    os._exit(9)

            sys.addaudithook(die)
            publish(workspace, "2", a="new", c="new")
            os._exit(0)
        survived = os.waitpid(child, 0)[1] == 0
        results = Results(workspace)
        results.recover()
        listed = results.manifest().files
        assert {n: sha256(results.folder / n) for n in listed} == {
            n: f.sha256 for n, f in listed.items()
        }
        assert contents(workspace) in ({"a": "old", "b": "old"}, {"a": "new", "c": "new"})
        outcomes.add(results.manifest().run)
        publish(workspace, "3", a="next")
        assert contents(workspace) == {"a": "next"}
        if survived:
            break
    assert outcomes == {"1", "2"}
