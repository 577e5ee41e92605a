"""A table that a user typed: labels, markers, overrides or a hierarchy."""

from typing import Any

import pandas as pd
from kedro.io import AbstractDataset, DatasetError
from kedro_datasets._typing import TablePreview

from phenoweave import io
from phenoweave.datasets.previews import table_preview


class TypedTableDataset(AbstractDataset[None, pd.DataFrame]):
    """Loads as text; as an empty table if no file was named."""

    def __init__(self, *, location: str | None, metadata: dict[str, Any] | None = None) -> None:
        self._location = location
        self.metadata = metadata

    def load(self) -> pd.DataFrame:
        return io.read_table(self._location) if self._location else pd.DataFrame()

    def save(self, data: None) -> None:
        raise DatasetError("A user's table is never written.")

    def preview(self) -> TablePreview:
        return table_preview(self.load())

    def _describe(self) -> dict[str, Any]:
        return {"filepath": self._location}
