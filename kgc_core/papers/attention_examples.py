"""Xie's two examples of attention: the only part of the report that needs weights and a dataset."""

from collections.abc import Hashable, Mapping
from typing import Any

import pandas as pd

from kgc_core.data.catalogue import SOURCES
from kgc_core.inference.completions import Query, answers_table, query_scores, shortlist
from kgc_core.inspection.attention import attention_table
from kgc_core.papers.experiments import EXAMPLES_ON
from kgc_core.papers.published import published_examples
from kgc_core.papers.reproduction import Reproduction
from kgc_core.papers.wording import MEASURED, Section, measured_with
from kgc_core.runs.trained import load_trained

#: How many neighbours and predictions the paper prints for a query.
TOP = 5


def _neighbour_text(neighbour: Mapping[Hashable, Any]) -> str:
    """Return the neighbour and its relation, in the order of their fact, with the weight."""
    relation = neighbour["relation"].rpartition("/")[2]
    if neighbour["direction"] == "in":
        return f"{neighbour['name']}, {relation} ({neighbour['weight']:.3f})"
    return f"{relation}, {neighbour['name']} ({neighbour['weight']:.3f})"


def _answer_texts(answers: pd.DataFrame) -> list[str]:
    """Return each answer's name, with the split that holds its fact, if any does."""
    return [
        f"{name} (in {split})" if split else name
        for name, split in zip(answers["name"], answers["split"], strict=True)
    ]


def examples(reproduction: Reproduction, dataset: str) -> Section:
    """Return Xie's Table 5 beside the neighbours and predictions of our ReInceptionE."""
    if dataset != EXAMPLES_ON:
        return Section("", {})
    setup = measured_with(reproduction, dataset, "reinceptione", "examples", "reinceptione")
    if not reproduction.done(dataset, "reinceptione"):
        return Section(setup, {})
    if not SOURCES[dataset].ready:
        return Section(f"This needs the dataset's facts, which `kgc stats {dataset}` fetches.", {})

    trained = load_trained(reproduction.folders[dataset, "reinceptione"][0])
    tables, sentences = {}, []
    for example in published_examples():
        query = Query.parse(trained.data, example["head"], example["relation"], None)
        neighbours = attention_table(trained, query).query("attention == 'neighbours'")
        heaviest = neighbours[:TOP]
        answers = answers_table(trained.data, query, query_scores(trained, query))
        answers = shortlist(trained, query, answers)[:TOP]
        tables[example["query"]] = pd.DataFrame(
            {
                "Published: neighbour": [
                    f"{name} ({weight:.3f})" for name, weight in example["neighbours"]
                ],
                "Ours: neighbour": [_neighbour_text(row) for row in heaviest.to_dict("records")],
                "Published: prediction": example["predictions"],
                "Ours: prediction": _answer_texts(answers),
            }
        )
        share = heaviest["weight"].sum()
        sentences.append(
            f"For {example['query']}, our first answer is {answers['name'].iloc[0]}, and the "
            f"{TOP} heaviest of {len(neighbours)} neighbours get {share:.0%} of the attention."
        )
    return Section(f"{' '.join(sentences)} {MEASURED}: {setup}.", tables)
