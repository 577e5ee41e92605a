"""Derived labels in one call."""

from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from phenoweave.core.findings import Findings
from phenoweave.io import as_source, as_table, read_table
from phenoweave.labelling.clusters import cluster_cells, find_components
from phenoweave.labelling.locating import suggesting_references
from phenoweave.labelling.naming import name_clusters
from phenoweave.parameters.labelling import LabellingOptions
from phenoweave.preprocessing import find_column

if TYPE_CHECKING:
    from anndata import AnnData
    from mudata import MuData

    from phenoweave.core.cells import Source


def pbmc_markers() -> pd.DataFrame:
    """Read the built-in marker list for human blood, to use or to edit.

    Returns
    -------
    pandas.DataFrame
        The columns ``cell_type``, ``lineage``, ``modality``, ``markers``, ``absent``, ``required``
        and ``source``. A type has several rows.
    """
    package = Path(__file__).resolve().parents[1]
    # A wheel carries conf/ inside the package; a checkout has it beside src/.
    root = package if (package / "conf").is_dir() else package.parents[1]
    return read_table(root / "conf" / "base" / "markers" / "pbmc.csv")


def derive_labels(
    data: "AnnData | MuData | Source",
    *,
    markers: pd.DataFrame | str | Path | None = None,
    overrides: pd.DataFrame | str | Path | None = None,
    batch: str | None = None,
    options: LabellingOptions = LabellingOptions(),
    seed: int = 0,
) -> tuple[pd.DataFrame, Findings]:
    """Cluster all cells and name the clusters by their markers.

    No cell is filtered out, so do any quality control first.

    Parameters
    ----------
    data
        Counts or normalised values of one or more modalities.
    markers
        A marker table or its path; by default that of :func:`pbmc_markers`, for human blood.
    overrides
        Your own names for clusters: a table or its path, with ``cluster`` and ``cell_type``.
    batch
        A column of ``obs`` whose batches Harmony corrects before clustering.
    options
        The settings of ``labelling.`` on the parameters page.
    seed
        The same seed gives the same clusters.

    Returns
    -------
    labels : pandas.DataFrame
        ``cell_type`` and, if the markers give lineages, ``lineage``, indexed by cell.
    findings : Findings
        ``findings.tables["clusters"]`` has each cluster's evidence.

    Raises
    ------
    MarkerMismatchError
        An ``InputError``, if the markers are for another tissue or species.

    Examples
    --------
    >>> import phenoweave as pw
    >>> from phenoweave.parameters.simulation import SimulationOptions
    >>> data = pw.simulate(SimulationOptions(cells=300, genes=400, peaks=0))
    >>> labels, findings = pw.derive_labels(data)
    >>> labels.shape, "CD14 Mono" in set(labels["cell_type"])
    ((300, 2), True)
    """
    given, names = as_table(markers), as_table(overrides)
    cells = as_source(data).take()
    batches = find_column(cells.obs, batch) if batch else None
    components = find_components(cells, options, seed=seed)
    clusters = cluster_cells(components, options, batch=batches, seed=seed)
    table = pbmc_markers() if given is None else given
    with suggesting_references(cells):
        return name_clusters(cells, clusters, table, names, options, seed=seed)
