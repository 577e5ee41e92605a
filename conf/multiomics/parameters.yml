# RNA and protein in one phenotype space:  kedro run --env multiomics
# It runs as it is on simulated data. For your own, fill in these lines:
#
# reference: data/01_raw/reference.h5mu
# query: data/01_raw/query.h5mu

workspace: data/multiomics
label: cell_type+lineage+condition
phenotypes:
  layers:  # a small antibody panel tells lineages apart, but not fine types
    rna: cell_type+condition
    adt: lineage+condition
analyses:
  umap: true
  group: condition     # these three are columns of the query
  profiles: condition
  markers: condition
simulation:
  reference_modalities: rna+adt
  query_modalities: rna+adt
