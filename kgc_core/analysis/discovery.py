"""The most plausible facts that are in no split, found in bounded memory.

Queries are asked, and their best new answers kept in a pool of fixed size. Each of those is then
asked the other way round, which completes its fact score.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from kgc_core.analysis.paths import training_paths
from kgc_core.analysis.places import Places
from kgc_core.analysis.plausibility import OnProgress, answer_scores, edge_scores, part_of
from kgc_core.analysis.scoring import splits_holding
from kgc_core.data.dataset import Dataset
from kgc_core.data.graph import Graph
from kgc_core.runs.trained import Trained

POOL = 200_000
MOST_FACTS = 10_000
_SINGLE, _FACTS_TO_TELL = 1.02, 20


@dataclass(frozen=True)
class Found:
    """Triples (N, 3) outside train and their scores (N,), best first. Some are held-out facts.

    `asked` of `possible` queries were asked. `complete`: nothing was left out to save time.
    """

    triples: Tensor
    scores: Tensor
    asked: int
    possible: int
    complete: bool


def _best(values: Tensor, count: int) -> Tensor:
    return values.argsort(descending=True, stable=True)[:count]


def _queries(
    places: Places, relations: Tensor, entity: int | None, most: int
) -> tuple[Tensor, int]:
    """The keys of the most promising queries, and how many there are in all."""
    train, keys, promise, possible = places.train, torch.zeros(0).long(), torch.zeros(0), 0
    for relation in relations:
        (start,) = places.fitting(relation[None])[0].nonzero().T
        start = start if entity is None else start[start == entity]
        possible += len(start)
        values = places.promise(int(relation))[start]
        better = values > (promise[-1] if len(keys) == most else -1)
        keys = torch.cat([keys, train.query_key(start[better], relation)])
        promise = torch.cat([promise, values[better]])
        kept = _best(promise, most)
        keys, promise = keys[kept], promise[kept]
    return keys.sort().values, possible


def _pool(
    trained: Trained, places: Places, keys: Tensor, on_progress: OnProgress
) -> tuple[Tensor, Tensor]:
    """The best edges (P, 3) outside train that answer the queries, and their scores (P,)."""
    train = places.train
    size, device = train.num_entities, trained.model.device
    loops = train.triples[train.triples[:, 0] == train.triples[:, 2], 1]
    codes, values, floor = torch.zeros(0).long(), torch.zeros(0), -torch.inf
    for start, scores in answer_scores(trained, keys.to(device), on_progress):
        forth, chunk = scores.cpu(), keys[start : start + len(scores)]
        entity, relation = chunk % size, chunk // size
        wanted = (forth > floor) & places.fitting(train.inverse(relation))
        wanted[train.answers.members(chunk)] = False
        wanted[torch.arange(len(chunk)), entity] &= torch.isin(
            relation % train.num_relations, loops
        )
        row, answer = wanted.nonzero().T
        codes = torch.cat([codes, chunk[row] * size + answer])
        values = torch.cat([values, forth[row, answer]])
        if len(values) > 2 * POOL:
            kept = _best(values, POOL)
            codes, values = codes[kept], values[kept]
            floor = float(values[-1])
    kept = _best(values, POOL)
    codes = codes[kept]
    return torch.stack([codes // size % size, codes // size**2, codes % size], 1), values[kept]


def search(
    trained: Trained, relation: int | None, entity: int | None, most: int, on_progress: OnProgress
) -> Found:
    """For the graph, or one relation or entity or both, with `most` queries each way round."""
    places = Places(trained.data)
    train, count = places.train, places.train.num_relations
    relations = torch.arange(2 * count) if relation is None else torch.tensor([0, count]) + relation
    keys, possible = _queries(places, relations, entity, most)
    edges, forth = _pool(trained, places, keys, part_of(on_progress, 0, 0.5))

    back = train.turned(edges)
    query = pd.factorize(train.query_key(back[:, 0], back[:, 1]).numpy())[0]
    checked = torch.from_numpy(query < most)  # the pool is sorted, so these serve its best
    edges, back = edges[checked], back[checked]
    device, later = trained.model.device, part_of(on_progress, 0.5, 1)
    scores = (forth[checked] + edge_scores(trained, back.to(device), later).cpu()) / 2

    triples = torch.where(edges[:, 1:2] < count, edges, back)
    codes = train.query_key(triples[:, 0], triples[:, 1]) * train.num_entities + triples[:, 2]
    first = torch.from_numpy(np.unique(codes.numpy(), return_index=True)[1])
    order = first[_best(scores[first], len(first))]
    complete = len(keys) == possible and bool(checked.all())
    return Found(triples[order], scores[order], len(keys), possible, complete)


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


def conflicting(known: Graph, triples: Tensor) -> np.ndarray:
    """Whether each triple would add a second answer where its relation has, all but always, one."""
    facts = torch.bincount(known.edges[:, 1], minlength=2 * known.num_relations)
    single = (known.answers_per_query < _SINGLE) & (facts >= _FACTS_TO_TELL)
    entity, relation, _ = known.both_ways(triples).T
    answered = known.answers.sizes(known.query_key(entity, relation)) > 0
    return (single[relation] & answered).view(2, -1).any(0).numpy()


def new_facts(
    data: Dataset, found: Found, top: int, conflicts: bool
) -> tuple[pd.DataFrame, int, int]:
    """The first `top` new facts, and how many held-out and conflicting ones were passed over."""
    held_out = splits_holding(data, found.triples) != ""
    barred = conflicting(data.graphs["all"], found.triples) & ~held_out & (not conflicts)
    new = np.flatnonzero(~held_out & ~barred)[:top]
    passed = slice(new[-1] if len(new) else None)
    head, relation, tail = found.triples[new].numpy().T
    table = pd.DataFrame(
        {
            "head": data.entities.ids[head],
            "relation": data.relations.ids[relation],
            "tail": data.entities.ids[tail],
            "head_name": data.entities.names[head],
            "relation_name": data.relations.names[relation],
            "tail_name": data.entities.names[tail],
            "score": found.scores[new].double().numpy(),
            "evidence": pd.array([evidence(data, *t) for t in found.triples[new].tolist()], "str"),
        }
    )
    return table, int(held_out[passed].sum()), int(barred[passed].sum())
