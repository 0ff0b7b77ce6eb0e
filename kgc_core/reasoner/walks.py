"""Random walks over the whole graph, which reach further than paths that are listed one by one."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from torch import Tensor

from kgc_core.reasoner.matrices import Matrices, Sparse
from kgc_core.reasoner.queries import Figure, Queries


class Walks:
    """Walks from a query's entity along edges of any relation. One that comes back ends there.

    After three, half and all of its `steps`, one figure is the chance of being at the
    candidate, and another that of being at an entity which has it as an answer. Each adds up the
    last two steps, since in a tree an entity is reached after odd or after even numbers only.
    """

    FIGURES = tuple(Figure("chains", vote) for vote in (0, 0, 0.25, 0.25, 0.25, 0.25))

    def __init__(self, matrices: Matrices, steps: int) -> None:
        self.matrices, self.steps = matrices, steps
        self._step = Sparse(matrices.links / np.maximum(matrices.degree, 1))

    def chances(self, queries: Queries) -> Iterator[Tensor]:
        """Yield for one step after another the chances (E, Q) of being at each entity."""
        chances = queries.neighbours()
        chances /= chances.sum(0).clamp(min=1)
        for step in range(self.steps):
            if step:
                chances = self._step @ chances
            chances[queries.own] = 0
            yield chances

    def likely_walk(self, queries: Queries, candidate: int) -> list[int]:
        """Return the entities along a shortest walk from one query's entity to the candidate.

        Of several, it takes likely steps. It has two steps or more, or is empty if there is none.
        """
        links, degree = self.matrices.links, np.maximum(self.matrices.degree, 1)
        earlier: list[np.ndarray] = []
        for chances in self.chances(queries):
            if earlier and chances[candidate, 0]:
                walk = [candidate]
                for before in reversed(earlier):
                    neighbours = links.indices[links.indptr[walk[0]] : links.indptr[walk[0] + 1]]
                    walk.insert(0, int(neighbours[(before / degree)[neighbours].argmax()]))
                return [int(queries.entities[0]), *walk]
            chances[candidate] = 0
            earlier.append(chances[:, 0].numpy())
        return []

    def __call__(self, queries: Queries) -> list[Tensor]:
        stops = 3, self.steps // 2, self.steps
        to_answers, figures = self.matrices.to_answers(queries.relation), {}
        for step, (before, chances) in enumerate(pairwise(self.chances(queries)), 2):
            if step in stops:
                here = before + chances
                figures[step] = here, to_answers @ here
        return [figure for stop in stops for figure in figures[stop]]
