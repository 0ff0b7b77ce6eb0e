"""The most plausible facts that are in no split, found in bounded memory.

Queries are asked, and their best new answers kept in a pool of fixed size. Each of those is then
asked the other way round, which completes its fact score. That is the mean of the two answers'
scores, so a fact that missed the pool from both sides scores no more than the pool's lowest.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from kgc_core.data.dataset import Dataset
from kgc_core.inference.domains import DomainFilter
from kgc_core.inference.paths import training_paths
from kgc_core.inference.plausibility import OnProgress, answer_scores, edge_scores, part_of
from kgc_core.inference.scoring import splits_holding
from kgc_core.runs.trained import Trained

POOL, LARGE_POOL = 200_000, 2_000_000
MOST_FACTS = 10_000
_SINGLE, _FACTS_TO_TELL = 1.02, 20


@dataclass(frozen=True)
class Found:
    """The best new triples (N, 3) and their scores (N,), best first.

    `held_out` valid and test facts scored as high. `asked` of `possible` queries were asked.
    `complete`: none was left out to save time. `exact`: nor can a better fact have been missed.
    `conflicts` are the relations of which conflicting facts were left out.
    """

    triples: Tensor
    scores: Tensor
    held_out: int
    asked: int
    possible: int
    complete: bool
    exact: bool
    conflicts: list[int]


def _best(values: Tensor, count: int) -> Tensor:
    return values.argsort(descending=True, stable=True)[:count]


def _queries(
    places: DomainFilter, relations: Tensor, entity: int | None, most: int
) -> tuple[Tensor, int]:
    """Return the keys of the most promising queries, and how many there are in all."""
    train, keys, promise, possible = places.train, torch.zeros(0).long(), torch.zeros(0), 0
    for block in places.blocks(relations):
        fits, values = places.fitting(block), places.promise(block)
        if entity is not None:
            fits &= torch.arange(train.num_entities) == entity
        possible += int(fits.sum())
        if len(keys) == most:
            fits &= values > promise[-1]
        row, start = fits.nonzero().T
        keys = torch.cat([keys, train.query_key(start, block[row])])
        promise = torch.cat([promise, values[row, start]])
        kept = _best(promise, most)
        keys, promise = keys[kept], promise[kept]
    return keys.sort().values, possible


class _Candidates:
    """Says which answers may be proposed, and notes the relations in which some conflict."""

    def __init__(self, trained: Trained, keep_conflicts: bool) -> None:
        data = trained.data
        self.places = DomainFilter(
            data, trained.knows(data.entities), trained.knows(data.relations)
        )
        self.train, self.known = data.graphs["train"], data.graphs["all"]
        self.conflicts: set[int] = set()
        enough = self.known.relation_sizes.repeat(2) >= _FACTS_TO_TELL
        self._single = (self.known.answers_per_query < _SINGLE) & enough
        if keep_conflicts:
            self._single.fill_(False)

    def _conflicting(self, keys: Tensor) -> Tensor:
        """Return (B, E): whether a new fact would be a second answer, from either of its ends,
        where its relation has, all but always, one.
        """
        known = self.known
        relation = keys // known.num_entities
        backward, row = known.inverse(relation).unique(return_inverse=True)
        (single,) = self._single[backward].nonzero().T
        taken = torch.zeros(len(backward), known.num_entities, dtype=torch.bool)
        index, entity = known.heads.members(backward[single])
        taken[single[index], entity] = True
        answered = self._single[relation] & (known.answers.sizes(keys) > 0)
        conflicting = taken[row] | answered[:, None]
        conflicting[known.answers.members(keys)] = False
        return conflicting

    def allowed(self, keys: Tensor) -> Tensor:
        """Return (B, E) for query keys (B,). Held-out facts are allowed, to be counted."""
        train = self.train
        entity, directed = keys % train.num_entities, keys // train.num_entities
        relation = directed % train.num_relations
        allowed = self.places.fitting(train.inverse(directed))
        allowed[train.answers.members(keys)] = False
        allowed[torch.arange(len(keys)), entity] &= train.has_loops[relation]
        if self._single[torch.cat([directed, train.inverse(directed)])].any():
            barred = allowed & self._conflicting(keys)
            self.conflicts.update(relation[barred.any(1)].tolist())
            allowed &= ~barred
        return allowed


def _pool(
    trained: Trained,
    candidates: _Candidates,
    keys: Tensor,
    size: int,
    on_progress: OnProgress,
) -> tuple[Tensor, Tensor]:
    """Return the best `size` edges (P, 3) that may answer the queries, and their scores (P,)."""
    entities, device = candidates.train.num_entities, trained.predictor.device
    codes, values, floor = torch.zeros(0).long(), torch.zeros(0), -torch.inf
    for start, scores in answer_scores(trained, keys.to(device), on_progress):
        forth, chunk = scores.cpu(), keys[start : start + len(scores)]
        row, answer = ((forth > floor) & candidates.allowed(chunk)).nonzero().T
        codes = torch.cat([codes, chunk[row] * entities + answer])
        values = torch.cat([values, forth[row, answer]])
        if len(values) > 2 * size:
            kept = _best(values, size)
            codes, values = codes[kept], values[kept]
            floor = float(values[-1])
    kept = _best(values, size)
    key, answer = codes[kept] // entities, codes[kept] % entities
    return torch.stack([key % entities, key // entities, answer], 1), values[kept]


def _facts(
    trained: Trained, edges: Tensor, forth: Tensor, most: int, on_progress: OnProgress
) -> tuple[Tensor, Tensor, bool]:
    """Return the pool's distinct triples and their fact scores, best first, and whether `most`
    queries the other way round were enough for all of it.
    """
    train = trained.data.graphs["train"]
    back = train.reverse_edges(edges)
    query = pd.factorize(train.query_key(back[:, 0], back[:, 1]).numpy())[0]
    checked = torch.from_numpy(query < most)  # the pool is sorted, so these serve its best
    edges, back = edges[checked], back[checked]
    scores = edge_scores(trained, back.to(trained.predictor.device), on_progress).cpu()
    scores = (forth[checked] + scores) / 2

    triples = torch.where(edges[:, 1:2] < train.num_relations, edges, back)
    codes = train.query_key(triples[:, 0], triples[:, 1]) * train.num_entities + triples[:, 2]
    first = torch.from_numpy(np.unique(codes.numpy(), return_index=True)[1])
    order = first[_best(scores[first], len(first))]
    return triples[order], scores[order], bool(checked.all())


def search(
    trained: Trained,
    relation: int | None,
    entity: int | None,
    top: int,
    conflicts: bool,
    most: int,
    on_progress: OnProgress,
) -> Found:
    """Return the `top` new facts of the graph, or of one relation or entity or both.

    At most `most` queries are asked each way round. If that is all of them, and the pool proves
    too small to be sure of the top, they are asked again with a large one.
    """
    candidates, count = _Candidates(trained, conflicts), len(trained.data.relations)
    relations = torch.arange(2 * count) if relation is None else torch.tensor([0, count]) + relation
    keys, possible = _queries(candidates.places, relations, entity, most)
    for size, start, end in ((POOL, 0.0, 0.8), (LARGE_POOL, 0.8, 1.0)):
        progress = part_of(on_progress, start, end)
        edges, forth = _pool(trained, candidates, keys, size, part_of(progress, 0, 0.5))
        triples, scores, checked = _facts(trained, edges, forth, most, part_of(progress, 0.5, 1))
        held_out = splits_holding(trained.data, triples) != ""
        new = np.flatnonzero(~held_out)[:top]
        complete = len(keys) == possible and checked
        # One entity's facts are asked from one side only, so the pool's lowest is no bound on them.
        bounded = entity is None and len(new) == top and bool(scores[new[-1]] >= forth[-1])
        exact = complete and (len(edges) < size or bounded)
        if exact or not complete:
            break
    unseen = held_out & ~trained.was_fitted_on(triples).numpy()
    as_high = int(unseen[: new[-1] if len(new) else None].sum())
    left_out = sorted(candidates.conflicts)
    return Found(triples[new], scores[new], as_high, len(keys), possible, complete, exact, left_out)


def evidence(data: Dataset, head: int, relation: int, tail: int) -> str:
    """Up to two chains of training facts from head to tail, or else how common the tail is."""
    chains = []
    for _, steps in training_paths(data, head, tail, limit=2).groupby("path"):
        arrows = [
            f" — {name} → {target}" if forward else f" ← {name} — {target}"
            for name, target, forward in steps[["relation", "target", "forward"]].to_numpy()
        ]
        chains.append(data.entities.labels[head] + "".join(arrows))
    if chains:
        return "; ".join(chains)
    train = data.graphs["train"]
    key = train.query_key(torch.tensor([tail]), train.inverse(torch.tensor([relation])))
    others = int(train.answers.sizes(key))
    return f"No short chain. Training facts with this relation and tail: {others:,}."


def facts_table(data: Dataset, found: Found) -> pd.DataFrame:
    """Return a row for each fact found: ids, names, score and evidence."""
    head, relation, tail = found.triples.numpy().T
    return pd.DataFrame(
        {
            "head": data.entities.ids[head],
            "relation": data.relations.ids[relation],
            "tail": data.entities.ids[tail],
            "head_name": data.entities.names[head],
            "relation_name": data.relations.names[relation],
            "tail_name": data.entities.names[tail],
            "score": found.scores.double().numpy(),
            "evidence": pd.array([evidence(data, *t) for t in found.triples.tolist()], "str"),
        }
    )
