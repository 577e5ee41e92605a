"""How the study's keys read in sentences and figures."""

from phenoweave.embedding import find_method
from phenoweave.modalities import MODALITIES
from phenoweave.supervised_annotation.classifiers import CLASSIFIERS


def modalities_title(key: str) -> str:
    """The name of a set of modalities.

    >>> modalities_title("rna+adt")
    'RNA + protein'
    """
    return " + ".join(MODALITIES[modality].title for modality in key.split("+"))


def configuration_title(embedding: str, classifier: str) -> str:
    """The name of an embedding with a classifier.

    >>> configuration_title("linear", "forest")
    'PCA/LSI with random forest'
    """
    return f"{find_method(embedding).title} with {CLASSIFIERS[classifier].TITLE}"
