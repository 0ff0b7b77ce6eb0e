"""Evidence from the words of the entities' names and descriptions, with no language model."""

from torch import Tensor

from kgc_core.data.texts import Texts
from kgc_core.errors import KgcError
from kgc_core.reasoner.matrices import Matrices, Sparse, dense_columns
from kgc_core.reasoner.queries import Figure, Queries
from kgc_core.reasoner.vocabulary import vocabulary_of

#: Each figure, with its weight in the first stage. "Own" is of the query's entity.
_VOTES = {
    "cosine with the own texts, cubed": 0.5,
    "share of its name that the own description has": 0,
    "the same, by how early": 0.5,
    "share of the own name that its description has": 0,
    "the latter, by how early": 0.5,
    "share of its name that the own name has": 0,
    "share of the own name that its name has": 0,
    "cubed cosines of the entities that have it as an answer": 0.5,
    "how early the own description names those": 0,
    "cubed cosines of its neighbours": 0,
    "how early the own description names its neighbours": 0,
    "mean cosine with the known answers": 0,
    "mean cosine with the own neighbours": 0,
}


class Words:
    """Compares a candidate's texts, and its neighbours', with those of the query's entity."""

    FIGURES = tuple(Figure("words", vote) for vote in _VOTES.values())

    def __init__(self, matrices: Matrices, texts: Texts | None) -> None:
        if texts is None:
            raise KgcError("text=true needs a graph with names.")
        self.matrices, self.vocabulary = matrices, vocabulary_of(texts)
        terms = self.vocabulary
        self._whole, self._whole_transposed = Sparse(terms.whole), Sparse(terms.whole.T)
        self._name, self._in_name = Sparse(terms.name), Sparse(terms.in_name)
        self._early, self._in_description = Sparse(terms.early), Sparse(terms.in_description)
        self._links = Sparse(matrices.links)

    def _mean_cosine(self, chosen: Tensor) -> Tensor:
        """Return (E, Q): each entity's mean cosine with a query's chosen entities (E, Q)."""
        return self._whole @ (self._whole_transposed @ chosen / chosen.sum(0).clamp(min=1))

    def __call__(self, queries: Queries) -> list[Tensor]:
        terms, entities = self.vocabulary, queries.entities
        own_name = dense_columns(terms.name, entities)
        similar = (self._whole @ dense_columns(terms.whole, entities)).pow_(3)
        named = self._name @ dense_columns(terms.in_description, entities)
        named_early = (self._name @ dense_columns(terms.early, entities)).mul_(named.square())
        naming = self._in_description @ own_name
        naming_early = (self._early @ own_name).mul_(naming.square())
        in_own_name = self._name @ dense_columns(terms.in_name, entities)
        direct = [similar, named, named_early, naming, naming_early]
        direct += [in_own_name, self._in_name @ own_name]
        for figure in direct:  # or a known answer would gain through its own fact
            figure[queries.own] = 0
        to_answers = self.matrices.to_answers(queries.relation)
        return [
            *direct,
            to_answers @ similar,
            to_answers @ named_early,
            self._links @ similar,
            self._links @ named_early,
            self._mean_cosine(queries.answers()),
            self._mean_cosine(queries.neighbours()),
        ]
