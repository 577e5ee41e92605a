from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

from phenoweave.core.cells import Assay, Cells, Features
from phenoweave.core.errors import InputError
from phenoweave.core.state import flatten, restore
from phenoweave.io import as_source
from phenoweave.labelling import (
    Clusters,
    MarkerMismatchError,
    derive_labels,
    is_unnamed,
    name_clusters,
    pbmc_markers,
)
from phenoweave.labelling.ranking import rank_features
from phenoweave.parameters.labelling import LabellingOptions
from phenoweave.parameters.simulation import SimulationOptions
from phenoweave.report.sections.labels import labels_section
from phenoweave.report.style import palette
from phenoweave.simulation import simulate

MARKERS = pbmc_markers()


@pytest.fixture(scope="module")
def cells():
    options = SimulationOptions(
        cells=900, genes=600, peaks=900, reference_modalities="rna+atac+adt"
    )
    return as_source(simulate(options)).take()


@pytest.fixture(scope="module")
def derived(cells):
    return derive_labels(cells, batch="batch")


def name(cells, markers=MARKERS, overrides=None, by="cell_type", **options):
    """Name the true populations, so that only the naming is under test."""
    clusters = Clusters(pd.factorize(cells.obs[by], sort=True)[0])
    return name_clusters(cells, clusters, markers, overrides, LabellingOptions(**options))


def renamed(cells, names):
    rna = cells.assays["rna"]
    features = replace(rna.features, names=np.array(list(names), object))
    return replace(cells, assays={"rna": replace(rna, features=features)})


def test_derived_labels_agree_with_the_truth(cells, derived):
    labels, findings = derived
    assert list(labels) == ["cell_type", "lineage"]
    assert (labels["lineage"] == cells.obs["lineage"].astype(str)).mean() > 0.95
    assert (labels["cell_type"] == cells.obs["cell_type"].astype(str)).mean() > 0.8
    table = restore(*flatten(findings)).tables["reference_labels"]
    assert table["cell"].tolist() == cells.obs.index.tolist()
    assert table["cell_type"].tolist() == labels["cell_type"].tolist()
    assert (table["evidence"] >= table["runner_up_evidence"]).all()
    np.testing.assert_allclose(table.filter(like="_weight").sum(axis=1), 1, atol=0.01)


def test_the_report_shows_every_derived_label(derived):
    labels, findings = derived
    _, umap, evidence, table = labels_section(findings, palette(labels["cell_type"])).blocks
    legend = umap.figure.axes[0].get_legend().get_texts()
    assert {text.get_text() for text in legend} == set(labels["cell_type"])
    assert len(evidence.figure.axes[0].get_yticks()) == len(table.rows)


def test_each_true_population_gets_its_own_name(cells):
    labels, _ = name(cells.only("rna"))
    assert labels["cell_type"].tolist() == cells.obs["cell_type"].tolist()


def test_proteins_alone_name_the_main_lineages(cells):
    labels, _ = name(cells.only("adt"))
    assert (labels["lineage"] == cells.obs["lineage"].astype(str)).mean() > 0.9


def test_sorted_cells_are_not_forced_into_other_lineages(cells):
    monocytes = cells.take(np.flatnonzero(cells.obs["cell_type"] == "CD14 Mono")).only("rna")
    assert set(name(monocytes, by="batch")[0]["cell_type"]) == {"CD14 Mono"}


def test_a_type_that_the_list_lacks_stays_a_cluster(cells):
    labels, findings = name(cells.only("rna"), MARKERS[MARKERS["cell_type"] != "Plasmablast"])
    assert set(labels["cell_type"][cells.obs["cell_type"] == "Plasmablast"]) == {"cluster 10"}
    assert "cluster 10" in findings.warnings[0]


def test_a_tie_between_lineages_stays_a_cluster(cells):
    twin = MARKERS[MARKERS["cell_type"] == "NK"].assign(cell_type="ILC", lineage="ILC")
    table = name(cells, pd.concat([MARKERS, twin]))[1].tables["clusters"].set_index("cluster")
    assert table.loc[9, ["cell_type", "basis", "runner_up"]].tolist() == ["cluster 9", "tie", "ILC"]


def test_overrides_rename_clusters_at_both_levels(cells):
    overrides = pd.DataFrame({"Cluster": ["cluster 0", 1], "Cell type": ["=1+1", "TREG"]})
    table = name(cells, overrides=overrides)[1].tables["clusters"]
    assert table.loc[:1, ["cell_type", "lineage", "basis"]].to_numpy().tolist() == [
        ["=1+1", "=1+1", "override"],
        ["Treg", "CD4 T", "override"],
    ]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"cluster": ["99"], "cell_type": ["B"]}, "from 0 to 13"),
        ({"cluster": ["1", "1"], "cell_type": ["B", "T"]}, "twice"),
        ({"number": ["1"], "cell_type": ["B"]}, "needs 'cluster'"),
    ],
)
def test_faulty_overrides_are_explained(cells, columns, message):
    with pytest.raises(InputError, match=message):
        name(cells, overrides=pd.DataFrame(columns))


def test_a_list_that_does_not_fit_stops_the_run(cells):
    genes = cells.features["rna"].names
    for data, message in [
        (renamed(cells, map(str.capitalize, genes)), "another species"),
        (renamed(cells, np.random.default_rng(0).permutation(genes)), "does not fit this tissue"),
        (cells.only("atac"), "which has peaks"),
    ]:
        with pytest.raises(MarkerMismatchError, match=f"{message}.*markers="):
            name(data)


def another_tissue(expressed, *, others=3000):
    """Three populations that differ in the genes ``expressed``, and have no other marker."""
    rng, population = np.random.default_rng(0), np.arange(300) % 3
    rates = np.full((3, len(expressed) + others), 0.05)
    rates[:, : len(expressed)] = 3
    rates[1:, : len(expressed)] *= rng.uniform(0.5, 1, (2, len(expressed)))
    names = np.array([*expressed, *(f"G{i}" for i in range(others))], object)
    counts = sparse.csr_matrix(rng.poisson(rates[population]), dtype=np.float32)
    return Cells({"rna": Assay(counts, Features(names))}, pd.DataFrame({"cell_type": population}))


def test_genes_that_any_tissue_expresses_do_not_make_a_blood_type():
    ubiquitous = "TMSB10 ITGB1 LDHB S100A4 IL32 AQP3 CST3 CD74 HLA-DRA GSN NDRG2 CLU SPARC NRGN"
    tissue = another_tissue(ubiquitous.split())
    with pytest.raises(MarkerMismatchError, match="only 0% of the cells"):
        name(tissue)
    assert is_unnamed(name(tissue, least_evidence=0.3)[0]["cell_type"]).all()
    platelets = another_tissue(["CLU", "SPARC", "NRGN", "PPBP", "PF4"])
    assert set(name(platelets)[0]["cell_type"]) == {"Platelet"}


def test_markers_that_a_whole_transcriptome_lacks_count_against_a_users_type():
    markers = pd.DataFrame({"cell_type": ["DC"], "markers": ["A B C D E F G H I J"]})
    assert set(name(another_tissue("ABC"), markers)[0]["cell_type"]) == {"DC"}
    with pytest.raises(MarkerMismatchError):
        name(another_tissue("ABC", others=12_000), markers)


def test_a_handful_of_cells_inside_another_types_cluster_gets_its_own_name(cells):
    truth = cells.obs["cell_type"].astype(str)
    rare = truth.isin(["pDC", "Plasmablast"])
    few = cells.take(np.flatnonzero(~rare | (truth.groupby(truth).cumcount() < 5))).only("rna")
    truth = few.obs["cell_type"].astype(str)
    few = replace(few, obs=few.obs.assign(merged=truth.replace(["pDC", "Plasmablast"], "cDC2")))
    labels = name(few, by="merged")[0]["cell_type"]
    for cell_type in ("pDC", "Plasmablast"):
        assert (labels[truth == cell_type] == cell_type).sum() >= 3
        assert (labels[truth != cell_type] != cell_type).all()


def test_shuffled_protein_changes_no_label_and_raises_a_warning(cells):
    adt = cells.assays["adt"]
    shuffled = replace(adt, matrix=adt.matrix[np.random.default_rng(0).permutation(len(cells))])
    labels, findings = derive_labels(
        replace(cells, assays={"rna": cells.assays["rna"], "adt": shuffled})
    )
    pd.testing.assert_frame_equal(labels, derive_labels(cells.only("rna"))[0])
    assert "protein has almost nothing in common with its RNA" in findings.warnings[0]


def test_a_near_tie_within_a_lineage_is_named_and_flagged(cells):
    twin = MARKERS[MARKERS["cell_type"] == "NK"].assign(cell_type="NK again")
    table = name(cells, pd.concat([MARKERS, twin]))[1].tables["clusters"].set_index("cell_type")
    assert table.loc["NK", "near_tie"]
    assert not table.loc["pDC", "near_tie"]


def test_too_few_cells_need_given_labels(cells):
    with pytest.raises(InputError, match="label="):
        derive_labels(cells.take(slice(20)))


def test_the_overlap_rule_counts_markers_among_the_ranked_genes(cells):
    rna, numbers = cells.assays["rna"], pd.factorize(cells.obs["lineage"], sort=True)[0]
    counts = rna.matrix.toarray()
    ranks = stats.rankdata(counts / counts.sum(axis=1, keepdims=True), axis=0)
    expected = rna.features.names[np.argsort(-ranks[numbers == 0].sum(axis=0))[:100]]
    top = rna.features.names[rank_features(rna, "rna", numbers)[0]]
    assert set(top[:30]) == set(expected[:30])

    markers = pd.DataFrame(
        {"B": ["MS4A1", "CD79A", "LYZ", "unmeasured"], "T": ["CD3D", "CD3E", "", ""]}
    )
    labels, findings = name(cells, markers, by="lineage", rule="overlap", least_evidence=0.1)
    assert findings.views["evidence"].loc[0].to_dict() == {"B": 0.5, "T": 0}
    assert list(labels) == ["cell_type"]


def test_teaseq_agrees_with_its_authors(shared):
    cells = as_source(shared / "data" / "teaseq_rna_adt.h5mu").take()
    lineage = derive_labels(cells)[0]["lineage"].str.removesuffix(" T")
    truth = cells.obs["cell_type"].astype(str).str.removeprefix("T.").str.split(".").str[0]
    assert (lineage == truth).mean() >= 0.90
    assert (lineage.replace("CD8", "CD4") == truth.replace("CD8", "CD4")).mean() >= 0.95


def test_platelets_and_pdcs_of_a_real_cite_seq_file_keep_their_names(shared):
    cells = as_source(shared / "data" / "formats" / "10x" / "1K_pbmc_citeseq.h5").take()
    rna, labels = cells.assays["rna"], derive_labels(cells)[0]["cell_type"]
    for gene, counts, cell_type, least in [("PPBP", 5, "Platelet", 8), ("LILRA4", 3, "pDC", 6)]:
        high = rna.matrix[:, rna.features.names == gene].toarray().ravel() >= counts
        assert (labels[high] == cell_type).sum() >= least


def test_markers_may_be_given_by_their_path(cells, tmp_path):
    renamed = MARKERS.replace({"cell_type": {"NK": "killer"}})
    renamed.to_csv(tmp_path / "markers.csv", index=False)
    labels, _ = derive_labels(cells.only("rna"), markers=str(tmp_path / "markers.csv"))
    assert "killer" in set(labels["cell_type"])
