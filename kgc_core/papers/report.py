"""A reproduction, part by part: for the Papers page, `kgc reproduce` and docs/results.md."""

from collections.abc import Callable, Iterable

import pandas as pd

from kgc_core.papers import attention_examples, breakdowns, questions
from kgc_core.papers.experiments import PARTS
from kgc_core.papers.reproduction import Reproduction
from kgc_core.papers.wording import Section, title

#: By part, the function that gives its section for a dataset.
SECTIONS: dict[str, Callable[[Reproduction, str], Section]] = {
    "links": questions.link_prediction,
    "ties": questions.ties,
    "filters": questions.filters,
    "attention": questions.attention,
    "own": questions.own_entity,
    "categories": breakdowns.categories,
    "relations": breakdowns.relations,
    "examples": attention_examples.examples,
}
_ABOUT = {
    "links": (
        "Miao's Table 3 and Xie's Table 2. **Published** figures are as those papers print them, "
        "under various protocols. **Re-evaluated** ones are other people's: Sun et al. 2020 broke "
        "ties fairly, LibKGE tuned the models anew, and the rerun of InceptionE used Xie's code. "
        "**Ours** are measured here, with ties broken at random."
    ),
    "ties": (
        "Miao's three models with the preset `paper`, under the three tie rules. The paper states "
        "no rule and has no code. Its ConvKB figures for FB15k-237 equal Sun et al.'s under `top`, "
        "which is a hint that it put the answer first, and no proof. Nothing here can show what "
        "its authors' program did."
    ),
    "filters": (
        "Miao's Table 4. A gap is given between rows that differ in their filters alone. Its 95% "
        "interval covers the test facts and the spread of the seeds."
    ),
    "attention": (
        "Xie's Table 3, with a last row of ours. A gap is given between rows of one recipe. Its "
        "95% interval covers the test facts, and the seeds where there are several."
    ),
    "own": (
        "Xie's code takes the query's own entity out of the candidates, which the usual protocol "
        "does not. That variant is `--remove-own`."
    ),
    "categories": (
        "The side asked for, by the relation's category. Miao prints bars without numbers, and "
        "reports that DP-ConvKB is much more even between head and tail than ConvKB."
    ),
    "relations": (
        "Miao's Figures 5 and 6 are bars without numbers, in which DP-ConvKB beats ConvKB on every "
        "relation of WN18RR, and does alike for heads and tails. Few queries deserve little trust."
    ),
    "examples": (
        "Xie's Table 5: the neighbours that get most attention, with their weights, and the top "
        "predictions. Equation 5 puts an entity's neighbours in one order whatever is asked."
    ),
}
#: What is added to `_ABOUT` for a reproduction with the preset `best`.
_ABOUT_BEST = {
    "links": (
        " They use `best`, which is made for minutes on a CPU; each row gives its size. Training "
        "with linked entities as negatives suits the way FB15k-237 was split, and the papers do "
        "not do it."
    ),
    "own": (
        " Most recipes in `best` train against that entity, so a model trained as Xie's was may "
        "gain more."
    ),
    "ties": (
        " These runs are **shortened**: a few of the 200 epochs at a higher rate, from a shorter "
        "TransE run. `kgc reproduce ties --preset paper` runs them in full."
    ),
    "filters": " Every row has the same number of filters, and so about the same size.",
}


def about(reproduction: Reproduction, part: str) -> str:
    """Return the paragraph that introduces a part."""
    if reproduction.preset == "best":
        return _ABOUT[part] + _ABOUT_BEST.get(part, "")
    return _ABOUT[part]


def markdown_table(table: pd.DataFrame) -> str:
    """Return a table of texts in Markdown."""
    rows = [list(table.columns), ["---"] * table.shape[1], *table.to_numpy().tolist()]
    escaped = [[cell.replace("|", r"\|") for cell in row] for row in rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in escaped)


def markdown(reproduction: Reproduction, parts: Iterable[str] = PARTS) -> str:
    """Return the report on these parts, for each dataset of the reproduction."""
    blocks = []
    for part in parts:
        blocks += [f"## {PARTS[part]}", about(reproduction, part)]
        for dataset in reproduction.datasets:
            section = SECTIONS[part](reproduction, dataset)
            if section.finding or section.tables:
                blocks.append(f"### {title(dataset)}")
            if section.finding:
                blocks.append(section.finding)
            for name, table in section.tables.items():
                blocks += [f"{name}:", markdown_table(table)]
    return "\n\n".join(blocks)
