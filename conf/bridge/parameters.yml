# From an RNA reference, through paired cells, to an ATAC query:  kedro run --env bridge
# It runs as it is on simulated data. For your own, fill in these lines:
#
# reference: data/01_raw/reference_rna.h5ad
# bridge: data/01_raw/multiome.h5
# query: data/01_raw/query_atac.h5
# gene_activity:                            # optional: gene activity in place of peaks
#   genes: data/01_raw/genes.gtf.gz

workspace: data/bridge
label: cell_type
simulation:
  reference_modalities: rna
  bridge_modalities: rna+atac
  query_modalities: atac
