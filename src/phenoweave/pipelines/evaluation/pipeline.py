"""From all results to scores, a verdict and the report."""

from kedro.pipeline import Pipeline

from phenoweave.evaluation import compare_modalities
from phenoweave.pipelines import modular, step
from phenoweave.pipelines.evaluation import nodes, phenotypes, reporting


def create_pipeline() -> Pipeline:
    return modular(
        "evaluation",
        train=[
            step(
                nodes.examine_embeddings,
                "replicate_embeddings study_labels configurations params:study params:seed",
                "silhouettes embedding_findings",
            ),
            step(
                nodes.score_replicates,
                "replicate_predictions silhouettes",
                "metrics study_findings",
            ),
            step(compare_modalities, "metrics", "comparisons"),
            step(
                nodes.reach_verdict,
                "replicate_predictions study_labels reference_cells params:label params:grid",
                "verdict verdict_findings",
            ),
            step(
                reporting.draw_reference,
                "quality_findings labelling_findings colours",
                "reference_chapter",
            ),
            step(
                reporting.draw_study,
                "verdict metrics comparisons verdict_findings study_findings embedding_findings "
                "colours",
                "study_chapter",
            ),
            *phenotypes.TRAIN,
        ],
        annotate=[
            step(
                reporting.draw_annotations,
                "annotation_findings doublet_findings annotator_findings colours",
                "annotation_chapter",
            ),
            step(
                reporting.attach_results,
                "query annotations phenotype_scores params:outputs.annotated_copy",
                "annotated_query",
            ),
            *phenotypes.ANNOTATE,
        ],
        both=[
            step(
                reporting.choose_colours,
                "annotator params:outputs.pdf_figures params:study",
                "colours",
            ),
            step(reporting.draw_model, "annotator_findings colours", "model_chapter"),
            step(
                reporting.write_report,
                "parameters annotator annotator_findings annotation_findings study_findings "
                "reference_chapter annotation_chapter model_chapter phenotype_chapter "
                "study_chapter benchmark_chapter",
                "report summary",
            ),
        ],
    )
