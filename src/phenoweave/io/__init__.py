"""Files to cells and back; typed tables; stored values in one file."""

from phenoweave.io.archive import load_state, save_state
from phenoweave.io.paths import input_files
from phenoweave.io.reading import as_source, open_source, read
from phenoweave.io.tables import as_table, is_table, read_table
from phenoweave.io.values.slots import require_linear
from phenoweave.io.writing.annotated import write_annotated
from phenoweave.io.writing.atomic import atomic
from phenoweave.io.writing.own_files import write_cells
from phenoweave.io.writing.spreadsheet import write_csv

__all__ = [
    "as_source",
    "as_table",
    "atomic",
    "input_files",
    "is_table",
    "load_state",
    "open_source",
    "read",
    "read_table",
    "require_linear",
    "save_state",
    "write_annotated",
    "write_cells",
    "write_csv",
]
