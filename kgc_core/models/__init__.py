"""The built-in models, by the names that users type. `names` finds these and everyone else's."""

from kgc_core.models.base import Model
from kgc_core.models.bilinear import RESCAL, ComplEx, DistMult, SimplE
from kgc_core.models.capse import CapsE
from kgc_core.models.conve import ConvE
from kgc_core.models.convkb import ConvKB, DPConvKB, MFConvKB
from kgc_core.models.inception import InceptionE
from kgc_core.models.kbgat import KBGAT
from kgc_core.models.projection import STransE, TransD, TransH, TranSparse, TransR
from kgc_core.models.reinception import ReInceptionE
from kgc_core.models.translation import RotatE, TransE

MODELS: dict[str, type[Model]] = {
    "transe": TransE,
    "transh": TransH,
    "transr": TransR,
    "transd": TransD,
    "stranse": STransE,
    "transparse": TranSparse,
    "rotate": RotatE,
    "rescal": RESCAL,
    "distmult": DistMult,
    "complex": ComplEx,
    "simple": SimplE,
    "conve": ConvE,
    "convkb": ConvKB,
    "mf-convkb": MFConvKB,
    "dp-convkb": DPConvKB,
    "capse": CapsE,
    "kbgat": KBGAT,
    "inceptione": InceptionE,
    "reinceptione": ReInceptionE,
}
