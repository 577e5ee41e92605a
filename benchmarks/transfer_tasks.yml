# Label transfer between public data sets, for `python -m benchmarks.transfer`.
# A set is a file's RNA with one column of labels. `types` gathers a study's labels under common
# names and leaves out the other cells; `where` and `drop` select cells; `genes` keeps a random
# panel of detected genes; `logged` log-normalises the counts.
sets:
  pbmc3k: &pbmc3k
    file: pbmc3k.h5ad
    label: seurat_annotations
    types:
      B: [B]
      CD14 mono: [CD14+ Mono]
      CD16 mono: [FCGR3A+ Mono]
      CD4 memory: [Memory CD4 T]
      CD4 naive: [Naive CD4 T]
      CD8 effector: [CD8 T]
      DC: [DC]
      NK: [NK]
  control_fine: &control {file: kang_ifnb.h5ad, label: cell_type, where: {condition: [control]}}
  stimulated_fine: &stimulated {<<: *control, where: {condition: [stimulated]}}
  control:
    <<: *control
    types: &kang
      B: [B, B Activated]
      CD14 mono: [CD14 Mono]
      CD16 mono: [CD16 Mono]
      CD4 memory: [CD4 Memory T]
      CD4 naive: [CD4 Naive T]
      CD8 effector: [CD8 T]
      DC: [DC]
      NK: [NK]
  stimulated: {<<: *stimulated, types: *kang}
  nuclei: &nuclei
    file: pbmc10k_rna_counts.h5ad
    label: cell_type
    types:
      B: [Naive B, Intermediate B, Memory B]
      CD14 mono: [CD14 Mono]
      CD16 mono: [CD16 Mono]
      CD4 memory: [CD4 TCM, CD4 TEM]
      CD4 naive: [CD4 Naive]
      CD8 effector: [CD8 TEM_1, CD8 TEM_2]
      DC: [cDC]
      NK: [NK]
  teaseq:
    file: teaseq_rna_adt.h5mu
    label: cell_type
    types:
      B: [B.Naive, B.Activated]
      CD14 mono: [Mono.CD14]
      CD16 mono: [Mono.CD16]
      CD4 memory: [T.CD4.Memory]
      CD4 naive: [T.CD4.Naive]
      CD8 effector: [T.CD8.Effector]
      NK: [NK]
  cortex_a: &cortex
    file: snare_cortex.h5mu
    label: cell_type
    drop: [Mis]
    where: {batch: [09A, 09B, 09C, 09D]}
  cortex_b: &cortex_b {<<: *cortex, where: {batch: [09E, 09F, 09G, 09H, 09I, 09J, 09K, 09L]}}
  bulk:
    file: dice_60_log2tpm.h5ad
    label: cell_type
    types:
      B: [B cells]
      CD4 memory: ["T cells, CD4+, memory"]
      CD4 naive: ["T cells, CD4+"]
      CD8 naive: ["T cells, CD8+"]
      NK: [NK cells]
      mono: [Monocytes]
  nuclei_bulk_names:
    <<: *nuclei
    types:
      B: [Naive B, Intermediate B, Memory B]
      CD4 memory: [CD4 TCM, CD4 TEM]
      CD4 naive: [CD4 Naive]
      CD8 naive: [CD8 Naive]
      NK: [NK]
      mono: [CD14 Mono, CD16 Mono]
  pbmc3k_bulk_names:
    <<: *pbmc3k
    types:
      B: [B]
      CD4 memory: [Memory CD4 T]
      CD4 naive: [Naive CD4 T]
      NK: [NK]
      mono: [CD14+ Mono, FCGR3A+ Mono]
  marrow:
    file: bmmc_multiome.h5mu
    label: cell_type
    types:
      B: [B1 B, Naive CD20+ B]
      CD14 mono: [CD14+ Mono]
      CD16 mono: [CD16+ Mono]
      CD4 memory: [CD4+ T activated]
      CD4 naive: [CD4+ T naive]
      CD8 effector: [CD8+ T]
      NK: [NK]
  nuclei_logged: {<<: *nuclei, logged: true}
  pbmc3k_500_genes: {<<: *pbmc3k, genes: 500}
  cortex_b_300_genes: {<<: *cortex_b, genes: 300}

# Reference, then query.
tasks:
  - [pbmc3k, stimulated]
  - [control_fine, stimulated_fine]
  - [nuclei, pbmc3k]
  - [control, nuclei]
  - [pbmc3k, teaseq]
  - [cortex_a, cortex_b]
  - [bulk, nuclei_bulk_names]
further:
  - [stimulated, pbmc3k]
  - [nuclei, control]
  - [pbmc3k, nuclei_logged]
  - [bulk, pbmc3k_bulk_names]
  - [pbmc3k, marrow]
  - [control, pbmc3k_500_genes]
  - [cortex_a, cortex_b_300_genes]
