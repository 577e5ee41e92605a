from .errors import InputError as InputError
from .io import read as read
from .phenotype_space import PhenotypeSpace as PhenotypeSpace
from .simulation import simulate as simulate
from .supervised_annotation import Annotator as Annotator
from .supervised_annotation import load_model as load_model

__version__: str
