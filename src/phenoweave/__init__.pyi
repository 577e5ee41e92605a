from .errors import InputError as InputError
from .io import read as read
from .labelling import derive_labels as derive_labels
from .labelling import pbmc_markers as pbmc_markers
from .phenotype_space import PhenotypeSpace as PhenotypeSpace
from .simulation import simulate as simulate
from .supervised_annotation import Annotator as Annotator
from .supervised_annotation import load_model as load_model
from .supervised_annotation.bridge import fit_bridged as fit_bridged

__version__: str
