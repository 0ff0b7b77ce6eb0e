"""The surest path rules, each with a case in which it holds and one in which it does not."""

import numpy as np

from kgc_core.models.abilities import Edge, Rule
from kgc_core.reasoner.evidence import Evidence
from kgc_core.reasoner.explanation import rule_words
from kgc_core.reasoner.paths import decode_body, new_paths, walk

#: Examples are sought from at most this many of a relation's entities.
EXAMPLE_SOURCES = 1000


def _cases(evidence: Evidence, relation: int, bodies: np.ndarray) -> dict[tuple[int, bool], Edge]:
    """Return by body, and by whether it is a known fact, one edge that the body predicts."""
    graph, (max_length, budget, *_) = evidence.adjacency, evidence.search
    view, paths = evidence.view(relation), new_paths(graph, max_length, budget)
    cases: dict[tuple[int, bool], Edge] = {}
    for source in np.flatnonzero(view.last_answer > view.first_answer)[:EXAMPLE_SOURCES].tolist():
        groups = walk(graph, source, max_length, budget, paths)
        answers = set(graph.target[view.first_answer[source] : view.last_answer[source]].tolist())
        for group in np.flatnonzero(np.isin(paths.body[:groups], bodies)):
            for end in paths.end[paths.first[group] : paths.last[group]].tolist():
                cases.setdefault((int(paths.body[group]), end in answers), (source, relation, end))
        if len(cases) == 2 * len(bodies):
            break
    return cases


def surest_rules(evidence: Evidence, relation: int | None, top: int | None) -> list[Rule]:
    """Return the `top` rules by confidence, for both sides of one relation or of all."""
    rules, count = evidence.rules, evidence.num_relations
    confidence = rules.confidence
    chosen = np.argsort(-confidence, kind="stable")
    if relation is not None:
        chosen = chosen[rules.relation[chosen] % count == relation]
    chosen = chosen[:top]
    cases = {
        directed: _cases(evidence, directed, rules.body[chosen[rules.relation[chosen] == directed]])
        for directed in np.unique(rules.relation[chosen]).tolist()
    }
    listed = []
    for rule in chosen:
        directed, body = int(rules.relation[rule]), int(rules.body[rule])
        listed.append(
            Rule(
                directed,
                rule_words(directed, decode_body(body, 2 * count), count),
                int(rules.hits[rule]),
                int(rules.cases[rule]),
                float(confidence[rule]),
                cases[directed].get((body, True)),
                cases[directed].get((body, False)),
            )
        )
    return listed
