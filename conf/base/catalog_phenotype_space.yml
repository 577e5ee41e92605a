# Inputs ---------------------------------------------------------------------------------------

gene_regions:
  type: phenoweave.datasets.phenotypes.GeneRegionsDataset
  options: ${job:gene_activity}
  metadata: {keys: [gene_activity.genes, gene_activity.upstream], kedro-viz: {layer: raw}}

other_models:
  type: phenoweave.datasets.phenotypes.OtherModelsDataset
  options: ${job:analyses}
  metadata: {keys: [analyses.other_models], kedro-viz: {layer: raw}}

label_groups:
  type: phenoweave.datasets.TypedTableDataset
  location: ${job:label_groups}
  metadata: {keys: [analyses.label_groups], kedro-viz: {layer: raw}}

# The bridge, once the reference has labelled it -----------------------------------------------

bridge_cells:
  type: phenoweave.datasets.MuDataDataset
  filepath: ${job:workspace}/03_primary/bridge_cells.h5mu
  metadata: {kedro-viz: {layer: primary}}

bridge_labels:
  type: phenoweave.datasets.TableDataset
  versioned: true
  filepath: ${job:workspace}/03_primary/bridge_labels.state
  metadata: {published: true, kedro-viz: {layer: primary}}

bridge_scores:
  type: phenoweave.datasets.StateDataset
  versioned: true
  filepath: ${job:workspace}/03_primary/bridge_scores.state
  metadata: {kedro-viz: {layer: primary}}

# Scores ---------------------------------------------------------------------------------------

# These two only refer to the model and the query, and never leave their pipeline.
matched_space:
  type: MemoryDataset
  copy_mode: assign
  metadata: {kedro-viz: {layer: models}}

scored_query:
  type: MemoryDataset
  copy_mode: assign
  metadata: {kedro-viz: {layer: model_output}}

reference_phenotype_scores:
  type: phenoweave.datasets.TableDataset
  versioned: true
  filepath: ${job:workspace}/07_model_output/reference_phenotype_scores.state
  metadata: {published: true, kedro-viz: {layer: model_output}}

phenotype_labels:
  type: phenoweave.datasets.TableDataset
  versioned: true
  filepath: ${job:workspace}/07_model_output/phenotype_labels.state
  metadata: {published: true, kedro-viz: {layer: model_output}}
