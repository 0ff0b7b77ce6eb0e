"""What the app asks of a run that gives reasons, and the example that it opens on."""

import json
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from kgc_core.api import Run
from kgc_core.data.browsing import example_fact
from kgc_core.data.dataset import COLUMNS
from kgc_core.data.statistics import categories
from kgc_core.runs.trained import in_training
from kgc_core.words import counted

#: The ids of a head, a relation and a tail.
Fact = tuple[str, str, str]

#: The part of a score that needs no evidence.
BASE_PART = "candidate"
_PART_NAMES = {BASE_PART: "Base rate", "link": "Direct link", "shortlist": "Not shortlisted"}
_EXAMPLE_RELATIONS = 6
_EXAMPLES_PER_RELATION = 4
#: A rule's share of true cases counts as if it had this many more false ones.
_DOUBT = 10


class Question(NamedTuple):
    """A query in ids, on a graph that may lack some training facts and have others."""

    given: str
    relation: str
    side: str
    without: tuple[Fact, ...] = ()
    adding: tuple[Fact, ...] = ()

    def fact(self, answer: str) -> Fact:
        """Return the fact that this answer makes."""
        if self.side == "tail":
            return self.given, self.relation, answer
        return answer, self.relation, self.given

    def unchanged(self) -> "Question":
        """Return the same query on the training graph as it is."""
        return self._replace(without=(), adding=())


def ranked_answers(run: Run, question: Question) -> pd.DataFrame:
    """Return all candidates by id, best first, each with its `completions.filtered_rank`."""
    head, tail = (question.given, None) if question.side == "tail" else (None, question.given)
    table = run.predict(
        head,
        question.relation,
        tail,
        top=None,
        without=question.without,
        adding=question.adding,
    )
    is_wrong = ~table["known"].to_numpy()
    negated = -table["score"].to_numpy()  # so that they ascend
    better = np.searchsorted(negated[is_wrong], negated, "left")
    tied = np.searchsorted(negated[is_wrong], negated, "right") - better - is_wrong
    return table.assign(rank=1 + better + tied / 2).set_index("entity")


def parts(run: Run, question: Question, answer: str) -> pd.DataFrame:
    """Return the parts of an answer's score, the largest first."""
    return run.explain(
        *question.fact(answer), side=question.side, without=question.without, adding=question.adding
    )


def part_name(part: str) -> str:
    """Return the title of a part of a score."""
    return _PART_NAMES.get(part, part.capitalize())


def record(part: pd.Series) -> str:
    """Return how often a part's strongest rule holds, as "3 of 4 cases"."""
    return f"{part['true_in']:,} of {counted(part['cases'], 'case')}"


def evidence_parts(table: pd.DataFrame) -> pd.DataFrame:
    """Return the parts that rest on facts about the query, the largest first."""
    return table[(table["part"] != BASE_PART) & (table["facts"].map(len) > 0)]


def strongest_part(table: pd.DataFrame) -> pd.Series | None:
    """Return the evidence that adds most to the score, or None if none adds to it."""
    helping = table[~table["part"].isin([BASE_PART, "shortlist"]) & (table["contribution"] > 0)]
    return helping.iloc[0] if len(helping) else None


def first_chain(facts: Sequence[Fact], ends: Iterable[str]) -> list[Fact]:
    """Return a part's first facts, up to the one with which both ends have been reached."""
    unreached = set(ends)
    chain = []
    for head, relation, tail in facts:
        chain.append((head, relation, tail))
        unreached -= {head, tail}
        if not unreached:
            break
    return chain


def strongest_rules(run: Run, facts: tuple[Fact, ...]) -> list[str]:
    """Return each fact's strongest rule with its record, or "" where no evidence is for it."""
    texts = []
    for fact in facts:
        part = strongest_part(run.explain(*fact))
        if part is None:
            texts.append("")
        elif pd.isna(part["cases"]):
            texts.append(f"It has {part['rule']}")
        else:
            texts.append(f"{part['rule']} (true in {record(part)})")
    return texts


def _clarity(run: Run, fact: Fact) -> tuple[bool, bool, float]:
    """Return a key that is large for a right answer that rests on a short and sure chain."""
    head, relation, tail = fact
    part = strongest_part(run.explain(*fact))
    if part is None or pd.isna(part["cases"]):
        return False, False, 0
    is_first = run.predict(head, relation, top=1)["entity"].iloc[0] == tail
    steps = len(first_chain(part["facts"], (head, tail)))
    return is_first, steps == 2, part["true_in"] / (part["cases"] + _DOUBT)


def clear_example(run: Run) -> tuple[int, int, int]:
    """Return the indices of a test fact that is easy to follow, or else of the usual example.

    It tries the best connected heads of the commonest relations, those with one answer first.
    """
    data = run.trained().data
    triples = data.triples["test"]
    known = in_training(data, "entity")
    usable = known[triples[:, 0]] & known[triples[:, 2]]
    usable &= in_training(data, "relation")[triples[:, 1]]
    facts = pd.DataFrame(triples[usable], columns=COLUMNS)
    if facts.empty:
        return example_fact(data)
    facts["degree"] = data.graphs["train"].degree.numpy()[facts["head"]]
    facts["size"] = np.bincount(facts["relation"])[facts["relation"]]
    facts["one_answer"] = categories(data)[facts["relation"]] == "M-1"
    facts = facts.sort_values(["one_answer", "size", "degree"], ascending=False)
    relations = facts["relation"].unique()[:_EXAMPLE_RELATIONS]
    tried = facts[facts["relation"].isin(relations)].groupby("relation")
    entities = data.entities.ids
    head, relation, tail = max(
        tried.head(_EXAMPLES_PER_RELATION)[COLUMNS].to_numpy().tolist(),
        key=lambda row: _clarity(
            run, (entities[row[0]], data.relations.ids[row[1]], entities[row[2]])
        ),
    )
    return head, relation, tail


def as_param(fact: Fact) -> str:
    """Return a fact as the value of a URL parameter."""
    return json.dumps(fact, ensure_ascii=False, separators=(",", ":"))


def from_param(text: str) -> Fact | None:
    """Return the fact that a URL parameter holds, or None if it holds none."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return None
    match value:
        case [str(head), str(relation), str(tail)]:
            return head, relation, tail
    return None
