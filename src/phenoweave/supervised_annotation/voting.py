"""A vote on the best label within each cluster of the query."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from phenoweave.adaptation import Adaptation
from phenoweave.adaptation.query import bounded_sample
from phenoweave.adaptation.structure import principal_axes
from phenoweave.cells import Cells, Source
from phenoweave.linalg import product
from phenoweave.parallel import map_tasks
from phenoweave.preprocessing import find_column
from phenoweave.supervised_annotation.hierarchy import UNASSIGNED


def with_votes(
    table: pd.DataFrame, adaptation: Adaptation, source: Source, clusters: str
) -> pd.DataFrame:
    """Add ``voted_label`` and ``vote_share``. Novel and poor cells vote for ``unassigned``."""
    if clusters == "auto":
        groups = _clusters(adaptation, source)
    else:
        groups = pd.factorize(find_column(source.obs, clusters, key="annotator.vote"))[0]
        alone = groups < 0
        groups[alone] = groups.max() + 1 + np.arange(alone.sum())
    ballots = table["best_label"].where(
        table["status"].isin(["confident", "ambiguous"]), UNASSIGNED
    )
    votes = pd.DataFrame({"group": groups, "label": ballots.to_numpy()}).groupby(["group", "label"])
    tally = votes.size().reset_index(name="votes")
    winners = tally.loc[tally.groupby("group")["votes"].idxmax()].set_index("group").loc[groups]
    shares = winners["votes"].to_numpy() / np.bincount(groups)[groups]
    return table.assign(voted_label=winners["label"].to_numpy(), vote_share=shares.round(4))


def own_components(adaptation: Adaptation, sample: Cells) -> Callable[[Cells], np.ndarray]:
    """A map of cells to the principal components of a sample's profiles, which no label shapes."""
    dense = {modality: matrix.toarray() for modality, matrix in adaptation.profiles(sample).items()}
    axes = {modality: principal_axes(x - x.mean(axis=0)) for modality, x in dense.items()}
    trust = dict(zip(axes, np.sqrt(adaptation.fused.trust[-1]), strict=True))
    return lambda cells: np.hstack(
        [trust[m] * product(matrix, axes[m]) for m, matrix in adaptation.profiles(cells).items()]
    )


def _clusters(adaptation: Adaptation, source: Source) -> np.ndarray:
    from phenoweave.labelling import over_cluster

    # In the order of the barcodes, since clustering depends on the order of its input.
    barcodes = source.obs.index.astype(str)
    rows = bounded_sample(np.arange(len(source)), barcodes)
    project = own_components(adaptation, source.take(rows[barcodes[rows].argsort(kind="stable")]))
    blocks = map_tasks(lambda block: project(source.take(block)), source.blocks())
    order = barcodes.argsort(kind="stable")
    return over_cluster(np.concatenate(list(blocks))[order], seed=0)[np.argsort(order)]
