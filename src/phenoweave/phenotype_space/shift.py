"""How far a query's platform shifts its cell-type scores, given the types that adaptation found."""

import numpy as np

# A type with this many cells counts half as much as an abundant one.
HALF_WEIGHT_CELLS = 10


def platform_shift(scores: np.ndarray, memberships: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """The part of the departure from the reference that the query's types have in common.

    What one type shows alone may be its biology, so a sorted population is left where it is.

    Parameters
    ----------
    scores : sampled query cells × phenotypes.
    memberships : those cells × types.
    expected : types × phenotypes, the reference's mean scores.
    """
    cells = memberships.sum(axis=0)
    present = cells > 0
    if present.sum() < 2:
        return np.zeros(scores.shape[1])
    cells = cells[present]
    departures = (memberships.T @ (scores - memberships @ expected))[present] / cells[:, None]
    weights = cells / (cells + HALF_WEIGHT_CELLS)
    weights /= weights.sum()
    shift = weights @ departures
    # The mean product of different types' departures estimates the square of the true shift.
    own = weights**2 @ (departures**2).sum(axis=1)
    common = (shift @ shift - own) / max(1 - weights @ weights, 1e-12)
    return shift * np.clip(common / max(shift @ shift, 1e-12), 0, 1)
