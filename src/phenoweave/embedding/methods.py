"""The table of embedding methods. A new method is one more row."""

from collections.abc import Callable
from dataclasses import dataclass

from phenoweave.embedding.encoder import Encoder
from phenoweave.embedding.linear import fit_lsi, fit_paper_pca, fit_pca
from phenoweave.embedding.training_set import TrainingSet
from phenoweave.errors import InputError, listing, suggestion

Fit = Callable[[TrainingSet], Encoder]


@dataclass(frozen=True)
class Method:
    """One way to embed cells."""

    title: str
    fit: Fit


def _fit_linear(cells: TrainingSet) -> Encoder:
    return {"pca": fit_pca, "lsi": fit_lsi}[cells.modality.embedding](cells.once())


METHODS: dict[str, Method] = {
    "linear": Method("PCA/LSI", _fit_linear),
    "paper_pca": Method("PCA", fit_paper_pca),
}


def find_method(name: str) -> Method:
    """The method of this name."""
    if name not in METHODS:
        raise InputError(
            f"There is no embedding named {name!r}.{suggestion(name, METHODS)} "
            f"Choose from {listing(METHODS)}."
        )
    return METHODS[name]
