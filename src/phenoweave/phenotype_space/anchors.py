"""The scales of scores: anchored on the reference, or normalised within each data set."""

import numpy as np

# A phenotype that the features hardly predict is not stretched beyond this.
MAX_STRETCH = 10.0


def anchoring_line(
    scores: np.ndarray, response: np.ndarray, weights: np.ndarray, *, most_noise: float | None
) -> tuple[np.ndarray, np.ndarray]:
    """The stretch and offset that undo the regression's shrinkage: members +1, the others −1.

    With ``most_noise``, a score is stretched only until its scatter about the truth is that share
    of the response's range. Else a type that is barely learned would outbid the others by chance.
    """
    shares = ~np.isnan(response) * weights[:, None]
    shares /= shares.sum(axis=0).clip(1e-300)
    response = np.nan_to_num(response)
    target, centre = (shares * response).sum(axis=0), (shares * scores).sum(axis=0)
    truth, found = response - target, scores - centre
    slope = (shares * truth * found).sum(axis=0) / (shares * truth**2).sum(axis=0).clip(1e-300)
    least = np.full(len(slope), 1 / MAX_STRETCH)
    if most_noise:
        scatter = np.sqrt((shares * (found - slope * truth) ** 2).sum(axis=0))
        least = (scatter / (most_noise * np.ptp(response, axis=0)).clip(1e-300)).clip(1e-6)
    stretch = 1 / np.maximum(slope, least)
    return stretch, target - centre * stretch


def normalise_scores(scores: np.ndarray) -> np.ndarray:
    """The published scale: each column less its median, over its largest deviation from that.

    >>> normalise_scores(np.array([[1.0, 7.0], [2.0, 7.0], [6.0, 7.0]])).T.tolist()
    [[-0.25, 0.0, 1.0], [0.0, 0.0, 0.0]]
    """
    deviations = scores - np.median(scores, axis=0)
    largest = np.abs(deviations).max(axis=0)
    return deviations / np.where(largest > 0, largest, 1)
