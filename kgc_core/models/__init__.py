"""The models, by the names that users type."""

from kgc_core.models.base import Model
from kgc_core.models.bilinear import ComplEx, DistMult
from kgc_core.models.convkb import ConvKB, DPConvKB, MFConvKB
from kgc_core.models.inception import InceptionE
from kgc_core.models.reinception import ReInceptionE
from kgc_core.models.translation import TransE

MODELS: dict[str, type[Model]] = {
    "transe": TransE,
    "distmult": DistMult,
    "complex": ComplEx,
    "convkb": ConvKB,
    "mf-convkb": MFConvKB,
    "dp-convkb": DPConvKB,
    "inceptione": InceptionE,
    "reinceptione": ReInceptionE,
}


def describe(name: str) -> str:
    """A model in one sentence: the first line of its docstring."""
    return (MODELS[name].__doc__ or "").splitlines()[0]
