"""The catalog's dataset types. All of a run's file access happens here."""

from phenoweave.datasets.cells import AnnotatedDataset, InputDataset, MuDataDataset
from phenoweave.datasets.partitions import LazyPartitions
from phenoweave.datasets.state import (
    ChapterDataset,
    FindingsDataset,
    ModelDataset,
    StateDataset,
    TableDataset,
)
from phenoweave.datasets.typed_table import TypedTableDataset

__all__ = [
    "AnnotatedDataset",
    "ChapterDataset",
    "FindingsDataset",
    "InputDataset",
    "LazyPartitions",
    "ModelDataset",
    "MuDataDataset",
    "StateDataset",
    "TableDataset",
    "TypedTableDataset",
]
