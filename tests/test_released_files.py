"""What release 0.1 wrote must open in every later one. Never write these fixtures again.

All were made from simulated cells. The workspace holds the results of a whole run with derived
labels, less what `evaluation` adds. Two further models hold a network, a forest and an SVM.
"""

import tarfile

import pandas as pd
import pytest

import phenoweave as pw


@pytest.fixture
def released(root, tmp_path):
    with tarfile.open(root / "tests" / "fixtures" / "release-0.1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


@pytest.mark.parametrize("name", ["default", "scvi-forest", "linear-svm"])
def test_a_released_model_gives_the_labels_that_it_gave(released, name):
    model = pw.load_model(released / f"{name}.phenoweave")
    called = model.predict(released / "query.h5mu", adapt=False)
    expected = pd.read_csv(released / f"{name}.csv", index_col="cell")
    assert list(called["best_label"]) == list(expected["best_label"])
    assert list(called["confidence"]) == pytest.approx(list(expected["confidence"]), abs=0.002)


def test_a_released_phenotype_space_gives_the_scores_that_it_gave(released):
    space = pw.load_model(released / "default.phenoweave").phenotype_space
    scores = space.transform(released / "query.h5mu", adapt=False)
    expected = pd.read_csv(released / "scores.csv", index_col="cell")
    assert scores.to_numpy() == pytest.approx(expected.to_numpy(), abs=1e-3)


def test_a_released_workspace_carries_on(kedro_run, released):
    annotations = released / "workspace" / "results" / "annotations.csv"
    before = annotations.read_bytes()
    assert "ATAC" in kedro_run(released / "workspace", pipelines="evaluation").output
    assert annotations.read_bytes() == before
