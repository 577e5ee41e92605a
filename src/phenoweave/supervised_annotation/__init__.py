"""Cell-type labels that can be trusted: the model, its calibration, and the paper's classifiers."""

from phenoweave.supervised_annotation import replicates
from phenoweave.supervised_annotation.annotation import annotate
from phenoweave.supervised_annotation.description import describe_annotations, describe_model
from phenoweave.supervised_annotation.estimator import Annotator, load_model, read_model
from phenoweave.supervised_annotation.model import AnnotationModel, fit_annotator

__all__ = [
    "AnnotationModel",
    "Annotator",
    "annotate",
    "describe_annotations",
    "describe_model",
    "fit_annotator",
    "load_model",
    "read_model",
    "replicates",
]
