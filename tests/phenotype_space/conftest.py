import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from phenoweave import PhenotypeSpace

TYPES = ["B", "CD14+ Mono", "CD4 naive", "γδ T"]
GENES = 160


def _draw(cells, *, seed, platform=0.0):
    """Counts in which each type, the stimulus and the dose raise ten genes of their own."""
    rng = np.random.default_rng(seed)
    kind = rng.choice(4, cells, p=[0.2, 0.3, 0.4, 0.1])
    stimulated, dose = rng.random(cells) < 0.5, rng.uniform(0, 100, cells)
    programmes = np.c_[np.eye(4)[kind], stimulated, dose / 100]
    logs = np.pad(np.repeat(2 * programmes, 10, axis=1), ((0, 0), (0, GENES - 60)))
    logs[:, :10] += platform  # makes every cell look like a B cell
    obs = pd.DataFrame(
        {
            "cell_type": np.array(TYPES)[kind],
            "lineage": np.where(kind == 1, "myeloid", "lymphoid"),
            "condition": np.where(stimulated, "stimulated", "control"),
            "dose": dose,
            "donor": rng.choice(["day 10", "day 2", "day 3"], cells),
        },
        index=[f"cell{seed}-{number}" for number in range(cells)],
    )
    counts = sparse.csr_matrix(rng.poisson(0.6 * np.exp(logs)).astype(np.float32))
    return ad.AnnData(counts, obs, pd.DataFrame(index=[f"G{number}" for number in range(GENES)]))


@pytest.fixture(scope="package")
def draw():
    return _draw


@pytest.fixture(scope="package")
def reference():
    return _draw(500, seed=0)


@pytest.fixture(scope="package")
def query():
    return _draw(300, seed=1)


@pytest.fixture(scope="package")
def space(reference):
    return PhenotypeSpace().fit(reference, ["cell_type", "condition"])
