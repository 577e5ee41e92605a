"""How far a query's platform shifts its cell-type scores, given the types that adaptation found."""

import numpy as np

# A type with this many cells counts half as much as an abundant one.
HALF_WEIGHT_CELLS = 10
# The weight of "no shift", in types: what a single type shows may just as well be its biology.
PRIOR_TYPES = 0.5


def platform_shift(scores: np.ndarray, memberships: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """The departure from the reference's scores, averaged over types and shrunk when they are few.

    Parameters
    ----------
    scores : sampled query cells × phenotypes.
    memberships : those cells × types.
    expected : types × phenotypes, the reference's mean scores.
    """
    cells = memberships.sum(axis=0)
    per_cell = 1 / (cells + HALF_WEIGHT_CELLS)
    departures = memberships.T @ (scores - memberships @ expected)
    return per_cell @ departures / (per_cell @ cells + PRIOR_TYPES)
