import pytest

from phenoweave.cli import parse_params
from phenoweave.errors import InputError
from phenoweave.workspace.config import JobConfigLoader


def job(root, text, env="base"):
    return JobConfigLoader(str(root / "conf"), parse_params(text), base_env="base", env=env).job


@pytest.mark.parametrize("typed", ["2024_01", "no", "1.10", "CD14+ Mono", "a, b", "${x}", "[1]"])
def test_values_stay_as_typed(root, typed):
    assert job(root, f"reference=r.h5ad,label={typed},seed=3").label == typed


def test_paths_start_at_the_current_folder(root, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for name in ("a.h5", "b.h5", "CD4+ cells.h5"):
        (tmp_path / name).touch()
    found = job(
        root, "reference=a.h5+b.h5,query=CD4+ cells.h5,label=~/labels.csv,workspace=2024_01"
    )
    assert found.reference == f"{tmp_path}/a.h5+{tmp_path}/b.h5"
    assert found.query == f"{tmp_path}/CD4+ cells.h5"
    assert found.label == f"{tmp_path}/home/labels.csv"
    assert found.workspace == f"{tmp_path}/2024_01"


def test_params_win_over_an_environment(root, tmp_path):
    found = job(root, f"workspace={tmp_path},quality.rna.min_features=7", env="pbmc10k")
    assert (found.quality.rna.min_features, found.quality.rna.max_features) == (7, 4999)


def test_an_unknown_environment_lists_the_known(root):
    with pytest.raises(InputError, match="'pbmc10k'"):
        job(root, "", env="pbmc")
