"""A fact's score as a sum of reasons, and a run's rules, in the dataset's own names."""

from collections.abc import Iterable

import pandas as pd

from kgc_core.data.dataset import Dataset
from kgc_core.errors import KgcError, lookup
from kgc_core.evaluation.ranking import full_precision
from kgc_core.inference.completions import Query, require_known
from kgc_core.models.abilities import Ability, Edge, Entity, Relation, Words
from kgc_core.runs.trained import Trained

REASON_COLUMNS = ["part", "contribution", "rule", "true_in", "cases", "rules", "facts"]
RULE_COLUMNS = ["relation", "side", "rule", "true_in", "cases", "confidence"]
RULE_COLUMNS += ["example", "counter_example"]


def _require_reasons(trained: Trained) -> None:
    if Ability.REASONS not in trained.abilities:
        raise KgcError(
            f"This {trained.recipe.model} run has no rules or reasons: use a reasoner run."
        )


def _text(data: Dataset, words: Words) -> str:
    def name(word: str | Entity | Relation) -> str:
        if isinstance(word, str):
            return word
        return (data.entities if isinstance(word, Entity) else data.relations).labels[word.number]

    return "".join(map(name, words))


def _facts(data: Dataset, edges: Iterable[Edge]) -> list[tuple[str, str, str]]:
    """Return the distinct facts behind edges, as ids with the head first."""
    entities, facts = data.entities.ids, []
    for entity, directed, answer in edges:
        backward, relation = divmod(directed, len(data.relations))
        head, tail = (answer, entity) if backward else (entity, answer)
        facts.append((entities[head], data.relations.ids[relation], entities[tail]))
    return list(dict.fromkeys(facts))


def reasons_table(trained: Trained, fact: tuple[str, str, str], side: str) -> pd.DataFrame:
    """Return the parts of the score that a fact's head or tail gets, the largest first."""
    _require_reasons(trained)
    data, side = trained.data, lookup("side", side, ("tail", "head"))
    head, tail = data.entities.find(fact[0]), data.entities.find(fact[2])
    relation = data.relations.find(fact[1])
    query = Query(head, relation, None) if side == "tail" else Query(None, relation, tail)
    answer = tail if side == "tail" else head
    entity, directed = query.directed(trained)
    require_known(trained, data.entities, answer)
    with full_precision():
        reasons = trained.predictor.reasons(int(entity), int(directed), answer)
    rows = [
        (
            r.part,
            r.contribution,
            _text(data, r.words),
            r.hits,
            r.cases,
            r.rules,
            _facts(data, r.edges),
        )
        for r in sorted(reasons, key=lambda reason: -reason.contribution)
    ]
    return pd.DataFrame(rows, columns=REASON_COLUMNS).astype({"true_in": "Int64", "cases": "Int64"})


def rules_table(trained: Trained, relation: str | None, top: int | None) -> pd.DataFrame:
    """Return the surest rules, of one relation or of all, each with a case for and against."""
    _require_reasons(trained)
    if top is not None and not (isinstance(top, int) and top >= 1):
        raise KgcError(f"The number of rules must be 1 or more, and whole, not {top!r}.")
    data, count = trained.data, len(trained.data.relations)
    wanted = None if relation is None else data.relations.find(relation)
    require_known(trained, data.relations, wanted)

    def fact(edge: Edge | None) -> tuple[str, str, str] | None:
        return _facts(data, [edge])[0] if edge else None

    rows = [
        (
            data.relations.ids[rule.relation % count],
            "head" if rule.relation >= count else "tail",
            _text(data, rule.words),
            rule.hits,
            rule.cases,
            rule.confidence,
            fact(rule.example),
            fact(rule.counter_example),
        )
        for rule in trained.predictor.rules(wanted, top)
    ]
    return pd.DataFrame(rows, columns=RULE_COLUMNS)
