"""A model file as an MLflow model. MLflow stores this source, so that it pickles nothing."""

from typing import Any

import anndata
import mlflow
import pandas as pd

import phenoweave


class AnnotatorModel(mlflow.pyfunc.PythonModel):
    """Annotates an AnnData or MuData, the path of a file, or a cells × features data frame."""

    def load_context(self, context: Any) -> None:
        self.annotator = phenoweave.load_model(context.artifacts["model"])

    # MLflow would take type hints for the schema of a list of rows.
    def predict(self, context, model_input, params=None):  # type: ignore[no-untyped-def]
        if isinstance(model_input, pd.DataFrame):
            model_input = anndata.AnnData(model_input.set_axis(model_input.index.astype(str)))
        return self.annotator.predict(model_input, **(params or {}))


mlflow.models.set_model(AnnotatorModel())
