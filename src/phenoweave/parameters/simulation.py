"""Options of the simulator."""

from phenoweave.parameters.base import Options


class SimulationOptions(Options):
    """The size of the built-in simulated data."""
