"""Files to cells and back; stored values to one file."""

from phenoweave.io.archive import load_state, save_state
from phenoweave.io.atomic import atomic
from phenoweave.io.first import as_source, open_source, read_table, write_csv

__all__ = ["as_source", "atomic", "load_state", "open_source", "read_table", "save_state", "write_csv"]
