"""How unlike the reference cells are, on a scale where 1 is the threshold of novelty."""

import numpy as np

from phenoweave.adaptation.discriminant import Discriminant, squared_distances

LOG = []
DOUBTFUL, NOVEL = 0.7, 1.0


def cell_misfit(discriminant: Discriminant, codes: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """A cell's distance from the nearest type, against what held-out cells rarely exceed."""
    known = discriminant.held_out_distances(codes).min(axis=1)
    usual = np.quantile(np.r_[known[~np.isnan(known)], discriminant.centres.shape[1]], 0.99)
    return distances.min(axis=1) / usual / 1.5


def cluster_misfit(discriminant, profiles, points, members, memberships, centres):
    sizes = members.sum(axis=0)
    averaging = (members / sizes).T.astype(np.float32)
    types = averaging @ memberships
    hosts = types.argmax(axis=1)
    seen = averaging @ profiles
    noise = (averaging @ (profiles**2).sum(axis=1) - (seen**2).sum(axis=1)) / (sizes - 1).clip(1)
    seen, noise = _unit(seen, noise)
    expected, doubt = _unit(types @ discriminant.means, types**2 @ discriminant.sampling)
    means, sampling = _unit(discriminant.means, discriminant.sampling)
    apart = (squared_distances(means, means) - sampling - sampling[:, None]).clip(0).mean()
    residuals = seen - expected
    raw = (residuals**2).sum(axis=1) - noise - doubt
    each = [np.average(residuals[hosts == h], 0, sizes[hosts == h]) for h in np.unique(hosts)]
    displaced = ((residuals - np.median(each, axis=0)) ** 2).sum(axis=1) - noise - doubt
    floor = 0.1 / np.sqrt(seen.shape[1])
    scaled = (
        expected * (sizes @ seen + floor * sizes.sum()) / (sizes @ expected + floor * sizes.sum())
    )
    scaled *= ((scaled * seen).sum(axis=1) / (scaled**2).sum(axis=1))[:, None]
    unexplained = ((seen - scaled) ** 2).sum(axis=1) - noise

    def rel(s):
        return s - np.array([np.quantile(s[hosts == h], 0.2) for h in hosts])

    sep = squared_distances(discriminant.centres, discriminant.centres).mean()
    at = averaging @ points
    home = types @ discriminant.centres
    LOG.append(
        (
            members.argmax(1),
            dict(
                raw=raw,
                dis=displaced,
                un=unexplained,
                rdis=rel(displaced),
                run=rel(unexplained),
                rraw=rel(raw),
                apart=apart + 0 * raw,
                u0=((at - home) ** 2).sum(1) / sep,
                u=((at - types @ centres) ** 2).sum(1) / sep,
                n=sizes,
                noise=noise,
                doubt=doubt,
                ang=1
                - (at * home).sum(1) / np.linalg.norm(at, axis=1) / np.linalg.norm(home, axis=1),
                along=1 - (at * home).sum(1) / (home**2).sum(1),
            ),
        )
    )
    del LOG[:-1]
    return 0 * raw


def _unit(means: np.ndarray, errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Means scaled to unit length, not counting their squared errors; and those on that scale."""
    lengths = (means**2).sum(axis=1)
    lengths = np.maximum(lengths - errors, lengths / 10) + 1e-12
    return means / np.sqrt(lengths)[:, None], errors / lengths
