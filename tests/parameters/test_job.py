from phenoweave.parameters.__main__ import reference
from phenoweave.parameters.job import Job, changed_settings, declared, file_keys


def test_the_parameter_reference_is_current(root):
    assert (root / "docs" / "parameters.md").read_text() == reference(), "run `make docs`"


def test_every_key_is_explained():
    assert [key for key, field in declared() if not field.description] == []


def test_text_from_the_command_line_is_typed():
    job = Job.parse({"adapt": "false", "grid": {"replicates": "4", "classifiers": "svm+forest"}})
    expected = {"adapt": False, "grid.replicates": 4, "grid.classifiers": ["svm", "forest"]}
    assert changed_settings(job) == expected


def test_file_keys_are_found_in_sections_too():
    assert {"reference", "query_inputs.orthologues"} <= set(file_keys())
