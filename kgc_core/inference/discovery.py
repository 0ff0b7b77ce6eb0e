"""The most plausible facts that are in no split, found in bounded memory.

Queries are scored, and their best new answers kept in a pool of fixed size. Each pooled edge is
then scored in reverse, which completes its fact score. That is the mean of the two directions'
scores, so a fact that missed the pool from both sides scores no more than the pool's lowest.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from kgc_core.data.dataset import Dataset
from kgc_core.inference.candidates import CandidateFilter
from kgc_core.inference.domains import DomainFilter
from kgc_core.inference.paths import evidence
from kgc_core.inference.plausibility import answer_scores, edge_scores
from kgc_core.inference.progress import OnProgress, progress_between
from kgc_core.inference.scoring import splits_holding
from kgc_core.runs.trained import Trained

#: How many candidate edges a search keeps, at first and if that proves too few.
POOL, LARGE_POOL = 200_000, 2_000_000
#: The most facts that one search lists.
MAX_TOP = 10_000


@dataclass(frozen=True)
class SearchResult:
    """The best new triples (N, 3) and their scores (N,), best first."""

    triples: Tensor
    scores: Tensor
    #: How many valid and test facts scored as high as these.
    held_out_recovered: int
    queries_asked: int
    queries_possible: int
    #: Whether every query was asked, in both directions.
    complete: bool
    #: Whether it is complete, and the pool was large enough that no better fact was missed.
    exact: bool
    #: The functional relations of which second answers were left out.
    conflicting_relations: list[int]


def _top_indices(values: Tensor, count: int) -> Tensor:
    """Return the indices of the `count` largest values, largest first, and ties in their order."""
    return values.argsort(descending=True, stable=True)[:count]


def _select_queries(
    domains: DomainFilter, relation: int | None, entity: int | None, max_queries: int
) -> tuple[Tensor, int]:
    """Return the sorted keys of the queries expected to miss most answers, and the count of all.

    A `relation` or an `entity` limits them to queries about it.
    """
    train = domains.train
    if relation is None:
        directed = torch.arange(2 * train.num_relations)
    else:
        directed = torch.tensor([relation, relation + train.num_relations])
    keys = torch.zeros(0, dtype=torch.long)
    priorities = torch.zeros(0)
    possible = 0
    for block in domains.blocks(directed):
        eligible = domains.in_domain(block)
        if entity is not None:
            eligible &= torch.arange(train.num_entities) == entity
        possible += int(eligible.sum())
        missing = domains.expected_missing_answers(block)
        if len(keys) == max_queries:
            eligible &= missing > priorities[-1]
        row, subject = eligible.nonzero().T
        keys = torch.cat([keys, train.query_key(subject, block[row])])
        priorities = torch.cat([priorities, missing[row, subject]])
        best = _top_indices(priorities, max_queries)
        keys, priorities = keys[best], priorities[best]
    return keys.sort().values, possible


def _fill_pool(
    trained: Trained,
    candidates: CandidateFilter,
    keys: Tensor,
    pool_size: int,
    on_progress: OnProgress,
) -> tuple[Tensor, Tensor]:
    """Return the best allowed edges (P, 3) for query keys (N,), and their scores, best first."""
    num_entities = len(trained.data.entities)
    codes = torch.zeros(0, dtype=torch.long)  # query key * num_entities + answer
    scores = torch.zeros(0)
    threshold = -torch.inf
    for start, batch in answer_scores(trained, keys.to(trained.predictor.device), on_progress):
        batch_scores = batch.cpu()
        batch_keys = keys[start : start + len(batch)]
        row, answer = ((batch_scores > threshold) & candidates.allowed(batch_keys)).nonzero().T
        codes = torch.cat([codes, batch_keys[row] * num_entities + answer])
        scores = torch.cat([scores, batch_scores[row, answer]])
        if len(scores) > 2 * pool_size:
            best = _top_indices(scores, pool_size)
            codes, scores = codes[best], scores[best]
            threshold = float(scores[-1])
    best = _top_indices(scores, pool_size)
    key, answer = codes[best] // num_entities, codes[best] % num_entities
    return torch.stack([*trained.data.graphs["train"].split_key(key), answer], 1), scores[best]


def _score_in_reverse(
    trained: Trained, edges: Tensor, pool_scores: Tensor, max_queries: int, on_progress: OnProgress
) -> tuple[Tensor, Tensor, bool]:
    """Return the pool's distinct triples (N, 3) and their fact scores (N,), best first.

    The third value is whether `max_queries` reverse queries were enough for the whole pool.
    """
    train = trained.data.graphs["train"]
    reverse = train.reverse_edges(edges)
    # Queries are numbered as they first appear, so the budget goes to the pool's best edges.
    query_number, _ = pd.factorize(train.query_key(reverse[:, 0], reverse[:, 1]).numpy())
    in_budget = torch.from_numpy(query_number < max_queries)
    edges, reverse = edges[in_budget], reverse[in_budget]
    reverse_scores = edge_scores(trained, reverse.to(trained.predictor.device), on_progress).cpu()
    scores = (pool_scores[in_budget] + reverse_scores) / 2

    is_tail_query = edges[:, 1] < train.num_relations
    triples = torch.where(is_tail_query[:, None], edges, reverse)
    codes = train.query_key(triples[:, 0], triples[:, 1]) * train.num_entities + triples[:, 2]
    distinct = torch.from_numpy(np.unique(codes.numpy(), return_index=True)[1])
    order = distinct[_top_indices(scores[distinct], len(distinct))]
    return triples[order], scores[order], bool(in_budget.all())


def search(
    trained: Trained,
    relation: int | None,
    entity: int | None,
    top: int,
    keep_conflicts: bool,
    max_queries: int,
    on_progress: OnProgress,
) -> SearchResult:
    """Return the `top` new facts of the graph, or of one relation or entity or both.

    At most `max_queries` are asked in each direction. If that is all of them, and the pool proves
    too small to be sure of the top, they are asked again with a large one.
    """
    candidates = CandidateFilter(trained, keep_conflicts)
    keys, possible = _select_queries(candidates.domains, relation, entity, max_queries)
    attempts = (
        (POOL, progress_between(on_progress, 0, 0.8)),
        (LARGE_POOL, progress_between(on_progress, 0.8, 1)),
    )
    for pool_size, progress in attempts:
        edges, pool_scores = _fill_pool(
            trained, candidates, keys, pool_size, progress_between(progress, 0, 0.5)
        )
        triples, scores, whole_pool_scored = _score_in_reverse(
            trained, edges, pool_scores, max_queries, progress_between(progress, 0.5, 1)
        )
        is_held_out = splits_holding(trained.data, triples) != ""
        new_rows = np.flatnonzero(~is_held_out)[:top]
        complete = len(keys) == possible and whole_pool_scored
        pool_had_room = len(edges) < pool_size
        # One entity's facts are asked from one side only, so the pool's lowest is no bound on them.
        top_is_certain = (
            entity is None
            and len(new_rows) == top
            and bool(scores[new_rows[-1]] >= pool_scores[-1])
        )
        exact = complete and (pool_had_room or top_is_certain)
        if exact or not complete:
            break

    is_recovered = is_held_out & ~trained.was_fitted_on(triples).numpy()
    if len(new_rows):
        is_recovered = is_recovered[: new_rows[-1]]  # only those above the last listed fact
    return SearchResult(
        triples=triples[new_rows],
        scores=scores[new_rows],
        held_out_recovered=int(is_recovered.sum()),
        queries_asked=len(keys),
        queries_possible=possible,
        complete=complete,
        exact=exact,
        conflicting_relations=sorted(candidates.conflicting_relations),
    )


def facts_table(data: Dataset, result: SearchResult) -> pd.DataFrame:
    """Return a row for each fact found: ids, names, score and evidence."""
    head, relation, tail = result.triples.numpy().T
    evidence_texts = [evidence(data, *triple) for triple in result.triples.tolist()]
    return pd.DataFrame(
        {
            "head": data.entities.ids[head],
            "relation": data.relations.ids[relation],
            "tail": data.entities.ids[tail],
            "head_name": data.entities.names[head],
            "relation_name": data.relations.names[relation],
            "tail_name": data.entities.names[tail],
            "score": result.scores.double().numpy(),
            "evidence": pd.array(evidence_texts, "str"),
        }
    )
