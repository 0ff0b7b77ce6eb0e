"""A graph as sparse matrices. A dense matrix (E, Q) has a column for each of Q queries."""

from functools import lru_cache

import numpy as np
import scipy
import torch
import torch.nn.functional as F
from torch import Tensor

from kgc_core.reasoner.adjacency import Adjacency


class Sparse:
    """A sparse matrix (N, K), by which dense ones (K, Q) are multiplied."""

    def __init__(self, matrix: scipy.sparse.sparray) -> None:
        rows = matrix.tocsr()
        self._columns = torch.from_numpy(rows.indices.astype(np.int32))
        self._starts = torch.from_numpy(rows.indptr[:-1].astype(np.int32))
        self._values = torch.from_numpy(rows.data.astype(np.float32))

    def __matmul__(self, dense: Tensor) -> Tensor:
        """Return the product (N, Q). A bag of embeddings is the fastest way to it on a CPU."""
        return F.embedding_bag(
            self._columns, dense, self._starts, mode="sum", per_sample_weights=self._values
        )


def dense_columns(matrix: scipy.sparse.csr_array, rows: np.ndarray) -> Tensor:
    """Return some rows (Q,) of a sparse matrix (N, K) as dense columns (K, Q)."""
    return torch.from_numpy(matrix[rows].T.toarray(order="C"))


class Matrices:
    """`links` (E, E) counts the edges between entities, `answer_counts` (E, 2R) their relations."""

    def __init__(self, graph: Adjacency) -> None:
        self.graph, self.degree = graph, np.diff(graph.start)
        entities = graph.num_entities
        self.owners = np.repeat(np.arange(entities, dtype=np.int32), self.degree)
        self.links = self.by_entity(graph.target, entities)
        self.answer_counts = self.by_entity(graph.relation, graph.directed_relations)
        self._edges_by_relation = scipy.sparse.csr_array(
            (np.ones(len(self.owners)), (graph.relation, np.arange(len(self.owners)))),
            (graph.directed_relations, len(self.owners)),
        )
        self.to_answers = lru_cache(8)(self._to_answers)

    def by_entity(self, columns: np.ndarray, width: int) -> scipy.sparse.csr_array:
        """Return (E, width): how many of an entity's edges have each of these columns (M,)."""
        entries = np.ones(len(columns), np.float32), (self.owners, columns)
        return scipy.sparse.csr_array(entries, (self.graph.num_entities, width))

    def edges_of(self, relation: int) -> np.ndarray:
        """Return the edges with a directed relation, in order."""
        first, last = self._edges_by_relation.indptr[relation : relation + 2]
        return self._edges_by_relation.indices[first:last]

    def _to_answers(self, relation: int) -> Sparse:
        """Return the matrix (E, E) that gives each entity's value to its answers."""
        edges, entities = self.edges_of(relation), self.graph.num_entities
        entries = np.ones(len(edges)), (self.graph.target[edges], self.owners[edges])
        return Sparse(scipy.sparse.csr_array(entries, (entities, entities)))
