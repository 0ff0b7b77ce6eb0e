"""Why a candidate got its score: each part of the sum, with its strongest rule and real facts."""

from itertools import pairwise

import numpy as np

from kgc_core.models.abilities import Edge, Entity, Reason, Relation, Words
from kgc_core.reasoner.evidence import Evidence
from kgc_core.reasoner.gathering import LOOK_ALIKE_PRIOR, PEER_PRIOR
from kgc_core.reasoner.parts import CANDIDATE
from kgc_core.reasoner.paths import decode_body, new_paths, path_entities, walk
from kgc_core.reasoner.queries import Queries
from kgc_core.reasoner.rules import Rules
from kgc_core.words import counted, in_words

#: A reason shows the facts of at most this many peers, answers, or paths of one rule.
EXAMPLES = 3
#: After the strongest rule's paths come those of the next rules, up to this many in all.
CHAINS = 6
#: What a candidate has, for each part, if nothing more exact can be shown.
_WITHOUT_RULE = {
    "chains": "no chain of its own, but is an answer of entities nearby",
    "peers": "no rule, but a regression's estimate from the entities that have this relation",
    "look-alikes": "no rule, but a regression's estimate from the known answers",
    "words": "no word in common, but texts like those of related entities",
    "other run": "a score from the other run, which gives no reasons",
}


def rule_words(relation: int, body: list[int], num_relations: int) -> list[str | Relation]:
    """Return a path rule such as "X pays_in Y, if X located_in A and A uses Y"."""
    backward = relation >= num_relations
    names = ["Y" if backward else "X", *"ABCDEFG"[: len(body) - 1], "X" if backward else "Y"]
    atoms: list[list[str | Relation]] = []
    for step, source, target in zip(body, names, names[1:], strict=False):
        head, tail = (target, source) if step >= num_relations else (source, target)
        atoms.append([f"{head} ", Relation(step % num_relations), f" {tail}"])
    words: list[str | Relation] = ["X ", Relation(relation % num_relations), " Y, if "]
    for number, atom in enumerate(reversed(atoms) if backward else atoms):
        words += [" and ", *atom] if number else atom
    return words


class Explainer:
    """Finds the reasons for one candidate of the query (entity, directed relation)."""

    def __init__(self, evidence: Evidence, entity: int, relation: int, candidate: int) -> None:
        self.evidence, self.graph = evidence, evidence.adjacency
        self.entity, self.relation, self.candidate = entity, relation, candidate
        self.answers = self._others(entity, relation, candidate)
        self.askers = self._others(candidate, evidence.adjacency.inverse(relation), entity)

    def _others(self, entity: int, relation: int, apart_from: int) -> np.ndarray:
        edges = slice(self.graph.start[entity], self.graph.start[entity + 1])
        targets = self.graph.target[edges][self.graph.relation[edges] == relation]
        return targets[targets != apart_from]

    def _holders(self, edge: int) -> np.ndarray:
        """Return all the entities that have this edge's relation and target."""
        first = self.graph.reverse_run[edge]
        return self.graph.target[first : self.graph.run_end[first]]

    def _fact_words(self, subject: str, relation: int, other: int) -> list[str | Entity | Relation]:
        """Return an edge from the subject as a fact, with the head first."""
        count = self.evidence.num_relations
        if relation < count:
            return [f"{subject} ", Relation(relation), " ", Entity(other)]
        return [Entity(other), " ", Relation(relation - count), f" {subject}"]

    def reason(self, part: str, contribution: float) -> Reason:
        """Return the reason for a part of the score."""
        find = {
            "link": lambda share: self._paths("link", share) or self._link(share),
            "chains": lambda share: self._paths("chains", share) or self._walk(share),
            "peers": self._peers,
            "look-alikes": self._look_alikes,
            "words": self._words,
            CANDIDATE: self._candidate,
        }.get(part)
        reason = find(contribution) if find else None
        return reason or Reason(part, contribution, [_WITHOUT_RULE[part]])

    def _edge_between(self, source: int, target: int) -> Edge:
        """Return an edge from the source to the target, the fact in question last of all."""
        edges = slice(self.graph.start[source], self.graph.start[source + 1])
        relations = self.graph.relation[edges][self.graph.target[edges] == target].tolist()
        return source, min(relations, key=lambda relation: relation == self.relation), target

    def _link(self, contribution: float) -> Reason:
        words = ["another fact that joins the two, but no rule that goes from it to this one"]
        return Reason(
            "link", contribution, words, [self._edge_between(self.entity, self.candidate)]
        )

    def _walk(self, contribution: float) -> Reason | None:
        queries = Queries(self.graph, np.array([self.entity]), self.relation)
        walk = self.evidence.walks.likely_walk(queries, self.candidate)
        if not walk:
            return None
        words = [f"no rule, but a distance of {len(walk) - 1} facts"]
        edges = [self._edge_between(*step) for step in pairwise(walk)]
        return Reason("chains", contribution, words, edges)

    def _words(self, contribution: float) -> Reason | None:
        assert self.evidence.words
        shared = self.evidence.words.vocabulary.shared_words(self.entity, self.candidate)
        if not shared:
            return None
        quoted = [f"“{a}”" if a == b else f"“{b}” for “{a}”" for a, b in shared[:EXAMPLES]]
        words: Words = ["words like those of ", Entity(self.entity), f": {in_words(quoted)}"]
        return Reason("words", contribution, words)

    def _paths(self, part: str, contribution: float) -> Reason | None:
        max_length, budget, *_ = self.evidence.search
        paths = new_paths(self.graph, max_length, budget)
        groups = walk(self.graph, self.entity, max_length, budget, paths)
        rules: Rules = self.evidence.rules.of_relation(self.relation)
        wanted = np.isin(paths.body[:groups], rules.body)
        wanted &= (paths.length[:groups] == 1) == (part == "link")
        arriving = {}
        for group in np.flatnonzero(wanted):
            members = np.arange(paths.first[group], paths.last[group])
            members = members[paths.end[members] == self.candidate]
            if len(members):
                arriving[int(np.searchsorted(rules.body, paths.body[group]))] = members
        if not arriving:
            return None
        by_confidence = sorted(arriving, key=rules.confidence.__getitem__, reverse=True)
        rule, directed = by_confidence[0], self.graph.directed_relations
        chains = [(shown, path) for shown in by_confidence for path in arriving[shown][:EXAMPLES]]
        edges: list[Edge] = []
        for shown, path in chains[:CHAINS]:
            entities = path_entities(paths, path)
            body = decode_body(int(rules.body[shown]), directed)
            edges += zip(entities, body, entities[1:], strict=False)
        body = decode_body(int(rules.body[rule]), directed)
        words = rule_words(self.relation, body, self.evidence.num_relations)
        hits, cases = int(rules.hits[rule]), int(rules.cases[rule])
        return Reason(part, contribution, words, edges, hits, cases, len(arriving))

    def _peers(self, contribution: float) -> Reason | None:
        has_relation = self.evidence.roles.of(self.relation).answer_counts > 0
        has_candidate = np.zeros_like(has_relation)
        has_candidate[self.askers] = True
        found = []
        for edge in range(self.graph.start[self.entity], self.graph.start[self.entity + 1]):
            shared = int(self.graph.relation[edge]), int(self.graph.target[edge])
            peers = self._holders(edge)
            peers = peers[has_relation[peers] & (peers != self.entity)]
            agreeing = peers[has_candidate[peers]]
            if len(agreeing) and shared != (self.relation, self.candidate):
                found.append(
                    (len(agreeing) / (len(peers) + PEER_PRIOR), shared, agreeing, len(peers))
                )
        if not found:
            return None
        _, shared, agreeing, cases = max(found, key=lambda rule: rule[0])
        words = [*self._fact_words("X", self.relation, self.candidate), ", if "]
        words += self._fact_words("X", *shared)
        edges = [(self.entity, *shared)]
        for peer in agreeing[:EXAMPLES].tolist():
            edges += [(peer, *shared), (peer, self.relation, self.candidate)]
        return Reason("peers", contribution, words, edges, len(agreeing), cases, len(found))

    def _look_alikes(self, contribution: float) -> Reason | None:
        is_answer = np.zeros(self.evidence.num_entities, bool)
        is_answer[self.answers] = True
        found = []
        for edge in range(self.graph.start[self.candidate], self.graph.start[self.candidate + 1]):
            shared = int(self.graph.relation[edge]), int(self.graph.target[edge])
            holders = self._holders(edge)
            agreeing = holders[is_answer[holders]]
            if len(agreeing) and shared[1] != self.entity:
                strength = len(agreeing) / (len(holders) + LOOK_ALIKE_PRIOR)
                found.append((strength, shared, agreeing, len(holders) - 1))
        if not found:
            return None
        _, shared, agreeing, cases = max(found, key=lambda rule: rule[0])
        words = [
            *self._fact_words("Y", self.evidence.adjacency.inverse(self.relation), self.entity),
            ", if ",
        ]
        words += self._fact_words("Y", *shared)
        edges = [(self.candidate, *shared)]
        for answer in agreeing[:EXAMPLES].tolist():
            edges += [(answer, *shared), (self.entity, self.relation, answer)]
        return Reason("look-alikes", contribution, words, edges, len(agreeing), cases, len(found))

    def _candidate(self, contribution: float) -> Reason:
        """Return what the candidate scores with no evidence: by how often it is an answer."""
        askers = self.evidence.roles.of(self.relation).holders
        has_answers = int(self.evidence.roles.of(self.relation).answer_counts[self.entity] > 0)
        words = [*self._fact_words("X", self.relation, self.candidate), ", whatever X is"]
        edges = [
            (asker, self.relation, self.candidate) for asker in self.askers[:EXAMPLES].tolist()
        ]
        if len(self.answers):
            words += [
                "; ",
                Entity(self.entity),
                f" already has {counted(len(self.answers), 'answer')}",
            ]
            edges += [(self.entity, self.relation, x) for x in self.answers[:EXAMPLES].tolist()]
        return Reason(
            CANDIDATE, contribution, words, edges, len(self.askers), askers - has_answers, 1
        )
