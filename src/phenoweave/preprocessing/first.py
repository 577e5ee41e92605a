from dataclasses import dataclass
import numpy as np, pandas as pd
from phenoweave.errors import InputError
from phenoweave.findings import Findings
from phenoweave.state import stored

@stored
@dataclass(frozen=True, eq=False)
class FeatureMatch:
    shared: np.ndarray
    columns: np.ndarray
    notes: tuple[str, ...] = ()

    def apply(self, matrix):
        return matrix[:, self.columns].sorted_indices()

def match_features(reference, query, modality):
    at = pd.Index(query.names).get_indexer(reference.names)
    if (at < 0).all():
        raise InputError("No shared features.")
    return FeatureMatch(np.flatnonzero(at >= 0), at[at >= 0])

def filter_cells(source, options, *, label=None, seed):
    return source.take(), Findings()

def low_quality(cells):
    return ~np.any([a.measured for a in cells.assays.values()], axis=0)

def find_column(obs, name, *, key="batch"):
    return obs[name]
