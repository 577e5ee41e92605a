"""How a query's platform shifts and flattens its type scores, given the types found in it."""

import numpy as np

# A type with this many cells counts half as much as an abundant one.
HALF_WEIGHT_CELLS = 10
# The weight of "no change", in types: what a single type shows may just as well be its biology.
PRIOR_TYPES = 0.5
MAX_GAIN = 3.0


def platform_correction(
    scores: np.ndarray, memberships: np.ndarray, expected: np.ndarray
) -> tuple[float, np.ndarray]:
    """The gain and shift for which ``gain * scores - shift`` puts types where the reference's are.

    Each is averaged over types, and shrunk towards no change when these are few.

    Parameters
    ----------
    scores : sampled query cells × phenotypes.
    memberships : those cells × types.
    expected : types × phenotypes, the reference's mean scores.
    """
    cells = memberships.sum(axis=0)
    weights = cells / (cells + HALF_WEIGHT_CELLS)
    # Each type's mean score, and what it would be if its cells scored as the reference's do.
    middle = expected.mean(axis=0)
    found, foreseen = (
        memberships.T @ (table - middle) / cells.clip(1e-9)[:, None]
        for table in (scores, memberships @ expected)
    )
    contrasts = foreseen - weights @ foreseen / (weights.sum() or 1)
    prior = PRIOR_TYPES * np.mean(np.sum((expected - middle) ** 2, axis=1)) + 1e-12
    slope = (np.sum(weights @ (contrasts * found)) + prior) / (
        np.sum(weights @ contrasts**2) + prior
    )
    gain = 1 / np.clip(slope, 1 / MAX_GAIN, MAX_GAIN)
    shift = weights @ (gain * found - foreseen) / (weights.sum() + PRIOR_TYPES)
    return float(gain), shift + (gain - 1) * middle
