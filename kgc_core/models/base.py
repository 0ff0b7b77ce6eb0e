"""The classes from which a model of your own derives. docs/own-models.md shows each in use.

Method, Predictor       any way of fitting, and what it gives
NeuralModel             trained by our gradient loop, with no tables
  Model                 ... with a vector for each entity and relation
    QueryModel          ... where the query becomes one vector
    TripleModel         ... where each triple is scored by itself
"""

from kgc_core.data.graph import Graph
from kgc_core.data.texts import Texts
from kgc_core.models.abilities import Ability, Attention, Attentive, Embeddings
from kgc_core.models.embedding import Model, QueryModel, QueryVectors, TripleModel
from kgc_core.models.method import Checkpoint, FitContext, Method, OtherRun, Parent
from kgc_core.models.neural import LARGEST_SIZE, NeuralModel, Options
from kgc_core.models.predictor import Predictor
from kgc_core.settings import RunSettings

__all__ = [
    "LARGEST_SIZE",
    "Ability",
    "Attention",
    "Attentive",
    "Checkpoint",
    "Embeddings",
    "FitContext",
    "Graph",
    "Method",
    "Model",
    "NeuralModel",
    "Options",
    "OtherRun",
    "Parent",
    "Predictor",
    "QueryModel",
    "QueryVectors",
    "RunSettings",
    "Texts",
    "TripleModel",
]
