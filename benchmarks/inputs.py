"""The simulated data sets that the jobs share, written once per run."""

from pathlib import Path

from benchmarks.job import Trial

# Cells, genes and peaks.
SHAPES = {"small": (2_000, 8_000, 20_000), "large": (10_000, 20_000, 100_000)}
ROLES = ("reference", "query")


def simulated(trial: Trial, role: str = "reference", modality: str = "rna") -> Path:
    """An h5ad file of counts, labelled in ``obs["cell_type"]``."""
    return trial.scratch / f"{trial.size}-{trial.seed}-{role}-{modality}.h5ad"


def write_simulated(trial: Trial) -> None:
    """Write the reference and the query of this size and seed, unless they are there."""
    from phenoweave.parameters.simulation import SimulationOptions
    from phenoweave.simulation import simulate

    cells, genes, peaks = SHAPES[trial.size]
    options = SimulationOptions(cells=cells, query_cells=cells, genes=genes, peaks=peaks)
    trial.scratch.mkdir(parents=True, exist_ok=True)
    for role in ROLES:
        if not simulated(trial, role, "atac").exists():
            data = simulate(options, role=role, seed=trial.seed)
            for modality in ("rna", "atac"):
                data[modality].obs = data.obs
                data[modality].write_h5ad(simulated(trial, role, modality))
