"""From labelled cells to phenotype scores, and the analyses of those."""

from kedro.pipeline import Pipeline

from phenoweave.phenotype_space import analyses
from phenoweave.pipelines import modular, step
from phenoweave.pipelines.phenotype_space import nodes

ASKED = "scored_query params:analyses"
SEEDED = f"{ASKED} params:seed"


def create_pipeline() -> Pipeline:
    return modular(
        "phenotype_space",
        train=[
            step(
                nodes.fit_phenotype_space,
                "annotator reference_cells labels bridge_cells bridge_labels bridge_scores "
                "params:phenotypes params:seed",
                "model",
            ),
            step(
                nodes.score_reference,
                "model reference_cells bridge_cells",
                "reference_phenotype_scores",
            ),
        ],
        both=[step(nodes.describe_space, "model", "space_findings")],
        annotate=[
            step(
                nodes.match_space,
                "model other_models query adaptation params:adapt params:batch params:query_batch",
                "matched_space",
            ),
            step(
                nodes.score_query,
                "matched_space query params:scheduler",
                "phenotype_scores phenotype_labels scored_query",
            ),
            step(analyses.summarise_scores, SEEDED, "score_findings"),
            step(analyses.map_to_reference, SEEDED, "mapping_findings"),
            step(analyses.perturbation_effects, ASKED, "perturbation_findings"),
            step(analyses.phenotype_umap, SEEDED, "phenotype_umap_findings"),
            step(analyses.cluster_scores, SEEDED, "cluster_findings"),
            step(analyses.condition_profiles, ASKED, "profile_findings"),
            step(analyses.phenotype_markers, SEEDED, "phenotype_marker_findings"),
        ],
    )
