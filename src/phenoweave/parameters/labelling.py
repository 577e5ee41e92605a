"""Options of derived labels."""

from typing import Literal

from pydantic import Field, PositiveFloat, PositiveInt

from phenoweave.parameters.base import Options


class LabellingOptions(Options):
    """How labels are derived when the reference has none."""

    embedding: Literal["linear", "paper_pca"] = "linear"
    """What is clustered: PCA and LSI components, or Gill et al.'s PCA of every modality."""
    components: PositiveInt = 30
    """Components per modality. The paper uses 50."""
    neighbours: int = Field(default=15, ge=3, le=200)
    """Nearest neighbours of each cell in each modality."""
    graph: Literal["fast", "muon"] = "fast"
    """The implementation of weighted neighbours: our own, or muon's as in the paper."""
    concordance: bool = True
    """Weight each further modality by its correlation with the first, and leave out one that has
    almost none. `graph=muon` can only leave it out. The paper does neither."""
    rare_groups: bool = True
    """Split distinct groups of three or more cells off their Leiden cluster. The paper does not."""
    resolution: PositiveFloat = 3.0
    """Leiden's resolution; higher gives more clusters, several of which may get one name. The
    paper uses 1."""
    rule: Literal["expression", "overlap"] = "expression"
    """How clusters are named: by the expression of each type's markers, or by the paper's overlap
    of markers with a cluster's top 100 genes, which confuses naive CD4 with naive CD8 T cells."""
    least_evidence: float | None = Field(default=None, ge=0, le=1)
    """A cluster whose best type scores below this stays `cluster N`. If not set: 0.3 for the
    expression rule and 0.1 for the overlap rule, and the run stops if the list does not fit."""
