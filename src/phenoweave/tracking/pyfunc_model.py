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

    # MLflow warns of any other hint, or of none. With this one it passes every input through.
    def predict(
        self, context: Any, model_input: pd.DataFrame, params: dict[str, Any] | None = None
    ) -> pd.DataFrame:
        if isinstance(model_input, pd.DataFrame):
            model_input = anndata.AnnData(model_input.set_axis(model_input.index.astype(str)))
        return self.annotator.predict(model_input, **(params or {}))


mlflow.models.set_model(AnnotatorModel())
