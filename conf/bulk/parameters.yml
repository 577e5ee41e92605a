# A bulk reference and a single-cell query:  kedro run --env bulk
# It runs as it is on simulated data. For your own, fill in these lines:
#
# reference: data/01_raw/expression.csv     # genes by samples
# inputs:
#   metadata: data/01_raw/samples.csv       # the sample sheet, with the columns named in label
# query: data/01_raw/query.h5ad

workspace: data/bulk
label: cell_type+condition
phenotypes:
  features: 100
analyses:
  mapping: true
  group: condition  # a column of the query, such as a time point
simulation:
  reference: bulk
  query_modalities: rna
