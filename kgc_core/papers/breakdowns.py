"""Results by category and by relation, and Xie's two examples."""

import pandas as pd

from kgc_core.data.catalogue import SOURCES
from kgc_core.data.statistics import CATEGORIES
from kgc_core.inference.completions import Query, answers_table, query_scores, shortlist
from kgc_core.inspection.attention import attention_table
from kgc_core.papers.experiments import EXAMPLES_ON, MODELS
from kgc_core.papers.published import published_categories, published_examples
from kgc_core.papers.reproduction import Reproduction
from kgc_core.papers.wording import MEASURED, Section, measured_with
from kgc_core.runs.trained import load_trained
from kgc_core.words import counted

MIAOS, XIES = ("dp-convkb", "convkb"), ("conve", "inceptione", "reinceptione")
SHOWN = 5
_CELLS = [(category, side) for side in ("head", "tail") for category in CATEGORIES]
_NAMES = {"mrr": "MRR", "hits@10": "Hits@10"}


def _texts(values: "pd.Series[float] | list[float]") -> list[str]:
    return ["" if pd.isna(value) else f"{value:.3f}" for value in values]


def categories(work: Reproduction, dataset: str) -> Section:
    published, tables = published_categories(dataset), {}
    done = [model for model in (*MIAOS, *XIES) if work.done(dataset, model)]
    means = {m: work.means(dataset, m, ["category", "side"]).reindex(_CELLS) for m in done}
    columns = ["Model", "Figure", *(f"{side} {category}" for category, side in _CELLS), MEASURED]

    def line(model: str, metric: str) -> list[str]:
        values = _texts(means[model][metric]) if model in means else [""] * len(_CELLS)
        how = measured_with(work, dataset, model, "categories", model)
        return [MODELS[model], f"Ours: {_NAMES[metric]}", *values, how]

    rows = []
    for model in XIES:
        if model in published:
            rows.append([MODELS[model], "Published: Hits@10", *_texts(published[model]), ""])
        rows.append(line(model, "hits@10"))
    tables["Xie's Table 4"] = pd.DataFrame(rows, columns=columns)
    rows = [line(model, metric) for metric in _NAMES for model in MIAOS]
    tables["Miao's Figure 4"] = pd.DataFrame(rows, columns=columns)
    said = []
    for model in (model for model in MIAOS if model in means):
        head, tail = (means[model]["mrr"].get(("M-1", side)) for side in ("head", "tail"))
        if pd.notna(head) and pd.notna(tail):
            said.append(f"{MODELS[model]} has {tail:.3f} for the tail and {head:.3f} for the head")
    finding = f"In MRR on M-1 relations, {'; '.join(said)}." * bool(said)
    return Section(finding, tables)


def relations(work: Reproduction, dataset: str) -> Section:
    """Miao's figures are for WN18RR; a graph with many more relations is for the Compare page."""
    if dataset == EXAMPLES_ON:
        return Section("", {})
    how = [[MODELS[m], measured_with(work, dataset, m, "relations", m)] for m in MIAOS]
    runs = {"The runs": pd.DataFrame(how, columns=["Model", MEASURED])}
    if not work.done(dataset, *MIAOS):
        return Section("", runs)
    deep = work.means(dataset, MIAOS[0], "relation")
    plain = work.means(dataset, MIAOS[1], "relation", within=MIAOS[0])
    sides = work.means(dataset, MIAOS[0], ["relation", "side"])
    names = deep.sort_values("queries", ascending=False, kind="stable").index
    start = {"Relation": names, "Queries": [f"{n:,.0f}" for n in deep["queries"][names]]}
    by_model = {
        f"{MODELS[model]} {label}": _texts(table[metric].reindex(names))
        for metric, label in _NAMES.items()
        for model, table in zip(MIAOS, (deep, plain), strict=True)
    }
    by_side = {
        f"{side} {label}": _texts(sides[metric].xs(side, level="side").reindex(names))
        for metric, label in _NAMES.items()
        for side in ("head", "tail")
    }
    tables = {
        "Miao's Figure 5, from our runs": pd.DataFrame(start | by_model),
        "Miao's Figure 6: DP-ConvKB by the side asked for": pd.DataFrame(start | by_side),
    }
    ahead = (deep["mrr"] > plain["mrr"].reindex(deep.index)).sum()
    finding = (
        f"On the {deep['queries'].sum():,.0f} queries that DP-ConvKB ranked, its MRR is above "
        f"ConvKB's for {ahead} of {counted(len(deep), 'relation')}."
    )
    return Section(finding, tables | runs)


def examples(work: Reproduction, dataset: str) -> Section:
    """The only part that needs weights and a dataset."""
    if dataset != EXAMPLES_ON:
        return Section("", {})
    how = measured_with(work, dataset, "reinceptione", "examples", "reinceptione")
    if not work.done(dataset, "reinceptione"):
        return Section(how, {})
    if not SOURCES[dataset].ready:
        return Section(f"This needs the dataset's facts, which `kgc stats {dataset}` fetches.", {})
    trained, tables, said = load_trained(work.folders[dataset, "reinceptione"][0]), {}, []
    for example in published_examples():
        query = Query.parse(trained.data, example["head"], example["relation"], None)
        near = attention_table(trained, query).query("attention == 'neighbours'")
        answers = answers_table(trained.data, query, query_scores(trained, query))
        answers = shortlist(trained.data, query, answers)[:SHOWN]
        heaviest = []
        for row in near[:SHOWN].to_dict("records"):
            pair = [row["relation"].rpartition("/")[2], row["name"]]
            order = -1 if row["direction"] == "in" else 1
            heaviest.append(f"{', '.join(pair[::order])} ({row['weight']:.3f})")
        marks = answers["split"].map(lambda split: f" (in {split})" * bool(split))
        tables[example["query"]] = pd.DataFrame(
            {
                "Published: neighbour": [f"{n} ({w:.3f})" for n, w in example["neighbours"]],
                "Ours: neighbour": heaviest,
                "Published: prediction": example["predictions"],
                "Ours: prediction": list(answers["name"] + marks),
            }
        )
        share = near["weight"][:SHOWN].sum()
        said.append(
            f"For {example['query']}, our first answer is {answers['name'].iloc[0]}, and the "
            f"{SHOWN} heaviest of {len(near)} neighbours get {share:.0%} of the attention."
        )
    return Section(f"{' '.join(said)} {MEASURED}: {how}.", tables)
