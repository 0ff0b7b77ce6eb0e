"""A reproduction, part by part: for the Papers page, `kgc reproduce` and docs/results.md."""

from collections.abc import Callable, Iterable

import pandas as pd

from kgc_core.papers import breakdowns, questions
from kgc_core.papers.experiments import PARTS
from kgc_core.papers.reproduction import Reproduction
from kgc_core.papers.wording import Section, title

SECTIONS: dict[str, Callable[[Reproduction, str], Section]] = {
    "links": questions.links,
    "ties": questions.ties,
    "filters": questions.filters,
    "attention": questions.attention,
    "own": questions.own,
    "categories": breakdowns.categories,
    "relations": breakdowns.relations,
    "examples": breakdowns.examples,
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
_WITH_BEST = {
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


def about(work: Reproduction, part: str) -> str:
    return _ABOUT[part] + _WITH_BEST.get(part, "") * (work.preset == "best")


def markdown_table(table: pd.DataFrame) -> str:
    rows = [list(table.columns), ["---"] * table.shape[1], *table.to_numpy().tolist()]
    return "\n".join("| " + " | ".join(c.replace("|", r"\|") for c in row) + " |" for row in rows)


def markdown(work: Reproduction, parts: Iterable[str] = PARTS) -> str:
    blocks = []
    for part in parts:
        blocks += [f"## {PARTS[part]}", about(work, part)]
        for dataset in work.datasets:
            finding, tables, _ = SECTIONS[part](work, dataset)
            blocks += [f"### {title(dataset)}", finding] if finding or tables else []
            for name, table in tables.items():
                blocks += [f"{name}:", markdown_table(table)]
    return "\n\n".join(filter(None, blocks))
