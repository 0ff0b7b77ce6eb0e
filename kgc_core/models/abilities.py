"""What some predictors can do besides scoring. Pages, exports and checks ask for these."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple, Protocol, runtime_checkable

from torch import Tensor


class Ability(StrEnum):
    #: It scores queries. Every method's runs do, unless they only hold results.
    ANSWERS = "answers"
    #: It has a vector for each entity: see `Predictor.embeddings`.
    EMBEDDINGS = "embeddings"
    #: It weighs the facts of the query's entity: see `Attentive`.
    LOCAL_ATTENTION = "local attention"
    #: It weighs the heads and tails of the query's relation: see `Predictor.attention`.
    GLOBAL_ATTENTION = "global attention"
    #: Its score is a sum of reasons, from rules that it can list: see `Predictor.reasons`.
    REASONS = "reasons"
    #: Its state is not indexed by entity, so it can be loaded on a graph with other entities.
    NEW_ENTITIES = "new entities"
    #: The same for relations.
    NEW_RELATIONS = "new relations"


class Embeddings(NamedTuple):
    """Vectors of the entities (E, k), and of the relations if there are any.

    `relation` has R rows, or 2R if the inverse relations follow with vectors of their own.
    """

    entity: Tensor
    relation: Tensor | None = None


class Attention(NamedTuple):
    """One attention's work for B queries.

    `items` are what it could attend to: entities (P,), or edges (P, 3) that arrive at a queried
    entity. `visible` (B, P) says which of them each query saw, and `weights` (B, P) how much.
    """

    items: Tensor
    visible: Tensor
    weights: Tensor


@dataclass(frozen=True)
class Entity:
    """Stands for an entity's name among `Words`."""

    number: int


@dataclass(frozen=True)
class Relation:
    """Stands for a relation's name among `Words`."""

    number: int


#: Pieces of a sentence, which are joined once the names are put in.
Words = Sequence[str | Entity | Relation]
#: An entity, a directed relation and an answer.
Edge = tuple[int, int, int]


class Reason(NamedTuple):
    """One part of a candidate's score.

    It pools so many `rules`. The strongest is given in `words`, is true in `hits` of its `cases`,
    and applies here through the graph's `edges`.
    """

    part: str
    contribution: float
    words: Words
    edges: Sequence[Edge] = ()
    hits: int | None = None
    cases: int | None = None
    rules: int = 0


class Rule(NamedTuple):
    """A rule for a directed relation, with an edge that it predicts rightly and one wrongly."""

    relation: int
    words: Words
    hits: int
    cases: int
    confidence: float
    example: Edge | None
    counter_example: Edge | None


@runtime_checkable
class Attentive(Protocol):
    """A neural model that weighs an entity's P training facts, and can be asked to ignore some."""

    def encode_neighbours(self, entities: Tensor) -> Any:
        """Return a `context` whose `edges` (P, 3) arrive at these entities, in graph order."""

    def attend_locally(self, entity: Tensor, relation: Tensor, context: Any) -> Tensor:
        """Return the weights (B, P) of those edges for queries (B,)."""

    def hiding(self, context: Any, hidden: Sequence[int]) -> Any:
        """Return the context without the edges at these indices of its `edges`."""
