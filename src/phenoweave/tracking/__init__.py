"""MLflow's record of each run."""

from phenoweave.tracking.runs import track

__all__ = ["track"]
