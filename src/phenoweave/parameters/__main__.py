"""Print the parameter reference, from the declarations themselves."""

import json
from itertools import groupby
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from phenoweave.parameters.job import Job, declared

OPENING = """\
# Parameters

Give keys as `--params key=value,section.key=value`, or in the `parameters.yml` of a folder under
`conf/`. `--params` wins over `conf/`, which wins over what the workspace has recorded. Several
values are joined as `a+b`, and `null` unsets a recorded one. Relative paths start at the current
folder, or at the project's for those in `conf/`. `make docs` writes this page from the code.
"""


def reference() -> str:
    """The page, in Markdown."""
    parts = [OPENING]
    shown: dict[type, str] = {}
    for section, keys in groupby(declared(), lambda item: item[0].rpartition(".")[0].split(".")[0]):
        model = type(Job.model_fields[section].default) if section else Job
        parts.append(f"## `{section}.`\n" if section else "## Main keys\n")
        if model in shown:
            role = section.partition("_")[0]
            parts.append(f"The keys of `{shown[model]}.`, for the {role}.\n")
            continue
        shown[model] = section
        rows = "".join(_row(key, field) for key, field in keys)
        parts.append(f"{model.__doc__}\n\n| Key | Default | Meaning |\n|---|---|---|\n{rows}")
    return "\n".join(parts)


def _row(key: str, field: FieldInfo) -> str:
    default = field.get_default(call_default_factory=True)
    if isinstance(default, tuple):
        default = "+".join(default)
    shown = default if isinstance(default, str) else json.dumps(default)
    meaning = " ".join((field.description or "").split())
    if unnamed := [name for name in _choices(field.annotation) if f"`{name}`" not in meaning]:
        every = dict.fromkeys(_choices(field.annotation)) if len(unnamed) > 1 else unnamed
        meaning += " Choices: " if len(unnamed) > 1 else " Also: "
        meaning += ", ".join(f"`{name}`" for name in every) + "."
    cell = "" if default in (None, "", {}) else f"`{shown}`"
    return f"| `{key}` | {cell} | {meaning.replace('|', chr(92) + '|')} |\n"


def _choices(annotation: Any) -> list[str]:
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [name for inner in get_args(annotation) for name in _choices(inner)]


if __name__ == "__main__":
    print(reference(), end="")
