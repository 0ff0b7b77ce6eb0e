"""The compiled loops that gather evidence for a query's candidates, one for each kind.

A query is (entity, relation). Its *known answers* are those in the graph. Evidence for a known
answer leaves out its own fact. `columns` names the figures.
"""

from typing import NamedTuple

import numpy as np

from kgc_core.kernels.compiling import compiled
from kgc_core.reasoner import columns as c
from kgc_core.reasoner.adjacency import Adjacency
from kgc_core.reasoner.paths import Paths, walk

#: Through one shared fact, at most about this many peers' answers are read.
PEER_ANSWERS = 3000
#: Look-alikes are sought for at most about this many known answers.
LOOK_ALIKE_ANSWERS = 100
#: A shared fact is followed only if its precision times its recall is at least this.
LOOK_ALIKE_FLOOR = 2e-4
#: A peer's answers are read only if it has at least this share of all peers' weight.
NEAREST_FLOOR = 1e-5
#: With a vote above this, an entity may be shortlisted without any other evidence.
VOTE_FLOOR = 5e-4
PEER_PRIOR, LOOK_ALIKE_PRIOR = 3, 3


class RelationView(NamedTuple):
    """What the queries of one directed relation share. Arrays are (E,), but for the rules'."""

    relation: int
    rule_bodies: np.ndarray
    rule_confidence: np.ndarray
    rule_precision: np.ndarray
    #: An entity's known answers are the targets of the edges first_answer to last_answer.
    first_answer: np.ndarray
    last_answer: np.ndarray
    #: The share of the relation's entities that have this one as an answer.
    popularity: np.ndarray
    #: A factor on the first stage's score, and that score without any evidence.
    plausibility: np.ndarray
    prior: np.ndarray
    by_prior: np.ndarray


class Table(NamedTuple):
    """Work space with a row of `figures` for each entity that has any evidence."""

    figures: np.ndarray  # (E, F)
    entities: np.ndarray  # the entity of each row
    row_of: np.ndarray  # (E,), or -1
    size: np.ndarray  # (1,): the rows in use
    #: Scratch that is 0 between uses, and lists of what is not.
    entity_counts: np.ndarray
    entity_weights: np.ndarray
    run_counts: np.ndarray
    counted: np.ndarray
    weighted: np.ndarray


def new_table(graph: Adjacency, max_length: int) -> Table:
    entities, edges = len(graph.start) - 1, len(graph.target)
    return Table(
        figures=np.empty((entities, c.evidence_count(max_length)), np.float32),
        entities=np.empty(entities, np.int32),
        row_of=np.full(entities, -1, np.int32),
        size=np.zeros(1, np.int64),
        entity_counts=np.zeros(entities, np.float32),
        entity_weights=np.zeros(entities, np.float32),
        run_counts=np.zeros(edges, np.float32),
        counted=np.empty(max(entities, edges), np.int32),
        weighted=np.empty(entities, np.int32),
    )


@compiled
def _new_row(
    figures: np.ndarray, entities: np.ndarray, row_of: np.ndarray, size: np.ndarray, entity: int
) -> int:
    """Give an entity a row of zeros, and return that."""
    row = size[0]
    size[0] += 1
    row_of[entity], entities[row] = row, entity
    for column in range(figures.shape[1]):
        figures[row, column] = 0
    return row


@compiled
def _add_paths(view: RelationView, paths: Paths, groups: int, table: Table) -> None:
    """Add each rule whose body leads to a candidate, in the columns of the body's length."""
    figures, entities, row_of, size, seen, _, _, _, _ = table
    end, probability, bodies = paths.end, paths.probability, view.rule_bodies
    back_probability = paths.back_probability
    for group in range(1, groups):
        first, last = paths.first[group], paths.last[group]
        if first == last:
            continue
        rule = np.searchsorted(bodies, paths.body[group])
        confidence, precision = np.float32(0), np.float32(0)
        if rule < len(bodies) and bodies[rule] == paths.body[group]:
            confidence, precision = view.rule_confidence[rule], view.rule_precision[rule]
        elif paths.body[group] == view.relation + 1:  # the known answers' own facts
            continue
        base = c.PATHS + c.PER_LENGTH * (paths.length[group] - 1)
        for path in range(first, last):
            row = row_of[end[path]]
            if row < 0:
                row = _new_row(figures, entities, row_of, size, end[path])
            figures[row, base + c.PATH_SUM] += confidence
            figures[row, base + c.WALK] += confidence * probability[path]
            figures[row, base + c.WALK_BACK] += confidence * back_probability[path]
            figures[row, base + c.NEARNESS] += np.sqrt(probability[path] * back_probability[path])
            if seen[end[path]]:
                continue
            seen[end[path]] = 1
            best = figures[row, base + c.BEST]
            second = max(figures[row, base + c.SECOND], min(best, confidence))
            figures[row, base + c.BEST], figures[row, base + c.SECOND] = (
                max(best, confidence),
                second,
            )
            figures[row, base + c.PRECISION] = max(figures[row, base + c.PRECISION], precision)
        for path in range(first, last):
            seen[end[path]] = 0


@compiled
def _peer_weight(shared: float, degree: int) -> float:
    """Return how much a peer's answers count, given the summed weights of the shared facts."""
    return (max(shared, 0) / np.sqrt(degree)) ** 3


@compiled
def _add_nearest_peers(
    graph: Adjacency, view: RelationView, entity: int, table: Table, peers: np.ndarray
) -> None:
    """Add each answer's weighted share of these peers, whose similarities the table holds."""
    start, _, target, run_end, reverse_run, _ = graph
    figures, entities, row_of, size, _, similarity, _, _, _ = table
    first_answer, last_answer = view.first_answer, view.last_answer
    total = 1e-9
    for peer in peers:
        total += _peer_weight(similarity[peer], start[peer + 1] - start[peer])
    for peer in peers:
        share = _peer_weight(similarity[peer], start[peer + 1] - start[peer]) / total
        if share < NEAREST_FLOOR:
            continue
        for answer in range(first_answer[peer], last_answer[peer]):
            row = row_of[target[answer]]
            if row < 0:
                row = _new_row(figures, entities, row_of, size, target[answer])
            figures[row, c.PEERS_NEAREST] += share

    # A known answer's own fact has made its other holders more similar, so take that out.
    for fact in range(first_answer[entity], last_answer[entity]):
        first, last = reverse_run[fact], run_end[reverse_run[fact]]
        own_weight, with_fact, without = np.float32(1 / np.sqrt(last - first)), 0.0, 0.0
        for peer in target[first:last]:
            degree = start[peer + 1] - start[peer]
            with_fact += _peer_weight(similarity[peer], degree)
            without += _peer_weight(similarity[peer] - own_weight, degree)
        if row_of[target[fact]] >= 0:
            rest = max(total - with_fact, 1e-9)
            figures[row_of[target[fact]], c.PEERS_NEAREST] = without / (rest + without)
    for peer in peers:
        similarity[peer] = 0


@compiled
def _add_peers(graph: Adjacency, view: RelationView, entity: int, table: Table) -> None:
    """Add: "of those who share this fact with the entity, n of m have this answer".

    Then add the answers of the peers that share most, weighted by that similarity.
    """
    start, relation, target, run_end, reverse_run, _ = graph
    figures, entities, row_of, size, votes, similarity, _, voted, similar = table
    first_answer, last_answer, popularity = view.first_answer, view.last_answer, view.popularity
    similar_count = 0
    for fact in range(start[entity], start[entity + 1]):
        first, last = reverse_run[fact], run_end[reverse_run[fact]]
        weight = np.float32(1 / np.sqrt(last - first))
        peers, read, voted_count = 0, 0, 0
        for edge in range(first, last):
            peer = target[edge]
            if peer == entity or first_answer[peer] == last_answer[peer]:
                continue
            if similarity[peer] == 0:
                similar[similar_count] = peer
                similar_count += 1
            similarity[peer] += weight
            if read > PEER_ANSWERS:
                continue
            peers += 1
            read += last_answer[peer] - first_answer[peer]
            for answer in range(first_answer[peer], last_answer[peer]):
                if votes[target[answer]] == 0:
                    voted[voted_count] = target[answer]
                    voted_count += 1
                votes[target[answer]] += 1
        for index in range(voted_count):
            candidate = voted[index]
            share = votes[candidate] / np.float32(peers + PEER_PRIOR)
            votes[candidate] = 0
            if candidate == target[fact] and relation[fact] == view.relation:  # its own fact
                continue
            row = row_of[candidate]
            if row < 0:
                row = _new_row(figures, entities, row_of, size, candidate)
            best = figures[row, c.PEERS_BEST]
            figures[row, c.PEERS_SECOND] = max(figures[row, c.PEERS_SECOND], min(best, share))
            figures[row, c.PEERS_BEST] = max(best, share)
            figures[row, c.PEERS_SQUARES] += share * share
            if share > popularity[candidate]:
                figures[row, c.PEERS_LIFT] += share * np.log(share / popularity[candidate])
    _add_nearest_peers(graph, view, entity, table, similar[:similar_count])


@compiled
def _add_look_alikes(graph: Adjacency, view: RelationView, entity: int, table: Table) -> None:
    """Add: "n of the entity's known answers share this fact with the candidate"."""
    start, _, target, run_end, reverse_run, _ = graph
    figures, entities, row_of, size, is_read, _, holders, facts, _ = table
    first, last = view.first_answer[entity], view.last_answer[entity]
    stride = 1 + (last - first) // LOOK_ALIKE_ANSWERS
    answers, fact_count = 0, 0
    for edge in range(first, last, stride):
        answers += 1
        is_read[target[edge]] = 1
        for fact in range(start[target[edge]], start[target[edge] + 1]):
            if target[fact] != entity:
                if holders[reverse_run[fact]] == 0:
                    facts[fact_count] = reverse_run[fact]
                    fact_count += 1
                holders[reverse_run[fact]] += 1
    for run in facts[:fact_count]:
        held_by = holders[run]
        holders[run] = 0
        per_holder = np.float32(stride / (run_end[run] - run + LOOK_ALIKE_PRIOR))
        per_answer = np.float32(1 / (answers + 2))
        if held_by * held_by * per_holder * per_answer < LOOK_ALIKE_FLOOR:
            continue
        for edge in range(run, run_end[run]):
            others = held_by - is_read[target[edge]]  # a known answer is not its own look-alike
            precision = min(others * per_holder, np.float32(1))
            both = precision * others / (answers + 2 - is_read[target[edge]])
            row = row_of[target[edge]]
            if row < 0:
                row = _new_row(figures, entities, row_of, size, target[edge])
            best = figures[row, c.ALIKE_BEST]
            figures[row, c.ALIKE_SECOND] = max(figures[row, c.ALIKE_SECOND], min(best, precision))
            figures[row, c.ALIKE_BEST] = max(best, precision)
            figures[row, c.ALIKE_SQUARES] += precision * precision
            figures[row, c.ALIKE_SUM] += both
            figures[row, c.ALIKE_MAX] = max(figures[row, c.ALIKE_MAX], both)
    for edge in range(first, last, stride):
        is_read[target[edge]] = 0


@compiled
def _first_stage(
    view: RelationView, table: Table, votes: np.ndarray, is_known: np.ndarray
) -> np.ndarray:
    """Return a cheap score for each row of the table, and -1 for a known answer."""
    figures, entities, size = table.figures, table.entities, table.size[0]
    lift, nearest, alike = np.float32(1e-9), np.float32(1e-9), np.float32(1e-9)
    for row in range(size):
        if not is_known[entities[row]]:
            lift += figures[row, c.PEERS_LIFT]
            nearest += figures[row, c.PEERS_NEAREST]
            alike += figures[row, c.ALIKE_SUM]
    scores = np.empty(size, np.float32)
    for row in range(size):
        score = figures[row, c.PEERS_LIFT] / lift + figures[row, c.PEERS_NEAREST] / nearest
        score += figures[row, c.ALIKE_SUM] / alike
        for base in range(c.PATHS, figures.shape[1], c.PER_LENGTH):
            score += figures[row, base + c.BEST] + np.float32(0.1) * figures[row, base + c.PATH_SUM]
        candidate = entities[row]
        scores[row] = (score + votes[candidate]) * view.plausibility[candidate] + view.prior[
            candidate
        ]
        if is_known[candidate]:
            scores[row] = -1
    return scores


@compiled
def gather(
    graph: Adjacency,
    view: RelationView,
    queries: np.ndarray,
    max_length: int,
    budget: int,
    paths: Paths,
    table: Table,
    shortlist: np.ndarray,
    figures: np.ndarray,
    known_figures: np.ndarray,
    first_stage: np.ndarray,
) -> None:
    """Gather the evidence for some entities (Q,) under one relation.

    It writes the K best new candidates by the first stage into `shortlist` (Q, K), best first and
    padded with -1, and their evidence into `figures` (Q, K, F). If it has rows, `known_figures`
    gets that of every known answer, query after query. `first_stage` (Q, E) comes with the votes
    of other evidence, and gets all cheap scores.
    """
    target, (evidence, entities, row_of, size, is_known, _, _, _, _) = graph.target, table
    wanted, known_row = shortlist.shape[1], 0
    for query, entity in enumerate(queries):
        _add_paths(view, paths, walk(graph, entity, max_length, budget, paths), table)
        _add_peers(graph, view, entity, table)
        _add_look_alikes(graph, view, entity, table)

        known = target[view.first_answer[entity] : view.last_answer[entity]]
        for candidate in np.concatenate((known, view.by_prior[: wanted + len(known)])):
            if row_of[candidate] < 0:
                _new_row(evidence, entities, row_of, size, candidate)
        votes = first_stage[query]
        for candidate in range(len(votes)):
            if votes[candidate] > VOTE_FLOOR and row_of[candidate] < 0:
                _new_row(evidence, entities, row_of, size, candidate)
        is_known[known] = 1
        scores = _first_stage(view, table, votes, is_known)
        is_known[known] = 0
        kept = min(wanted, len(scores) - len(known))
        if kept:
            threshold = np.partition(scores, len(scores) - kept)[len(scores) - kept]
            rows = np.flatnonzero(scores >= threshold)
            rows = rows[np.argsort(-scores[rows], kind="mergesort")]
            for rank in range(kept):
                shortlist[query, rank] = entities[rows[rank]]
                for column in range(evidence.shape[1]):
                    figures[query, rank, column] = evidence[rows[rank], column]

        if len(known_figures):
            for candidate in known:
                for column in range(evidence.shape[1]):
                    known_figures[known_row, column] = evidence[row_of[candidate], column]
                known_row += 1
        plausibility, prior = view.plausibility, view.prior
        for candidate in range(len(votes)):
            votes[candidate] = votes[candidate] * plausibility[candidate] + prior[candidate]
        for row in range(size[0]):
            votes[entities[row]] = scores[row]
            row_of[entities[row]] = -1
        size[0] = 0
