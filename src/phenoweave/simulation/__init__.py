"""The built-in data: seeded, PBMC-like and simulated."""

from phenoweave.simulation.counts import Experiment, simulate
from phenoweave.simulation.features import gene_coordinates

__all__ = ["Experiment", "gene_coordinates", "simulate"]
