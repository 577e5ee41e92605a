# The effects of a screen's targets on reference phenotypes:  kedro run --env perturbation
# It runs as it is on simulated data. For your own, fill in these lines, and write the scores below
# in your reference's phenotypes (null removes them):
#
# reference: data/01_raw/reference.h5ad
# query: data/01_raw/screen.h5mu

workspace: data/perturbation
label: cell_type+condition
analyses:
  target: target          # the query's column of perturbed genes
  control: non-targeting
  replicate: replicate
  scores:
    activation: condition:stimulated
    cd4: cbrt(mean(cell_type:CD4*) - mean(cell_type:CD8*))
  # marker_scores:        # formulae in the query's genes, shown beside those
  #   cd4: CD4 - mean(CD8A|CD8B)
simulation:
  query: screen
  reference_modalities: rna
  query_modalities: rna
