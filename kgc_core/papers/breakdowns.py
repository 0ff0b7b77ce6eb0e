"""Results by relation category and by relation."""

import pandas as pd

from kgc_core.data.statistics import CATEGORIES
from kgc_core.papers.experiments import EXAMPLES_ON, MODELS
from kgc_core.papers.published import published_categories
from kgc_core.papers.reproduction import Reproduction
from kgc_core.papers.wording import MEASURED, Section, measured_with
from kgc_core.words import counted

#: The models that each paper breaks down.
MIAO_MODELS = ("dp-convkb", "convkb")
XIE_MODELS = ("conve", "inceptione", "reinceptione")
_SIDES = ("head", "tail")
_GROUPS = [(category, side) for side in _SIDES for category in CATEGORIES]
_METRIC_LABELS = {"mrr": "MRR", "hits@10": "Hits@10"}


def _cells(values: "pd.Series[float] | list[float]") -> list[str]:
    return ["" if pd.isna(value) else f"{value:.3f}" for value in values]


def categories(reproduction: Reproduction, dataset: str) -> Section:
    """Return Xie's Table 4 and Miao's Figure 4: metrics by category and by the side asked for."""
    means = {
        model: reproduction.means(dataset, model, ["category", "side"]).reindex(_GROUPS)
        for model in (*MIAO_MODELS, *XIE_MODELS)
        if reproduction.done(dataset, model)
    }

    def measured_line(model: str, metric: str) -> list[str]:
        cells = _cells(means[model][metric]) if model in means else [""] * len(_GROUPS)
        setup = measured_with(reproduction, dataset, model, "categories", model)
        return [MODELS[model], f"Ours: {_METRIC_LABELS[metric]}", *cells, setup]

    published = published_categories(dataset)
    xie_lines = []
    for model in XIE_MODELS:
        if model in published:
            xie_lines.append([MODELS[model], "Published: Hits@10", *_cells(published[model]), ""])
        xie_lines.append(measured_line(model, "hits@10"))
    miao_lines = [
        measured_line(model, metric) for metric in _METRIC_LABELS for model in MIAO_MODELS
    ]
    columns = ["Model", "Figure", *(f"{side} {category}" for category, side in _GROUPS), MEASURED]
    tables = {
        "Xie's Table 4": pd.DataFrame(xie_lines, columns=columns),
        "Miao's Figure 4": pd.DataFrame(miao_lines, columns=columns),
    }
    return Section(_many_to_one_finding(means), tables)


def _many_to_one_finding(means: dict[str, pd.DataFrame]) -> str:
    """Return a sentence on how unevenly Miao's models answer the two sides of M-1 relations."""
    clauses = []
    for model in MIAO_MODELS:
        if model not in means:
            continue
        head, tail = (means[model]["mrr"].get(("M-1", side)) for side in _SIDES)
        if pd.notna(head) and pd.notna(tail):
            clauses.append(
                f"{MODELS[model]} has {tail:.3f} for the tail and {head:.3f} for the head"
            )
    return f"In MRR on M-1 relations, {'; '.join(clauses)}." if clauses else ""


def relations(reproduction: Reproduction, dataset: str) -> Section:
    """Return Miao's Figures 5 and 6: DP-ConvKB and ConvKB by relation.

    The section is empty for FB15k-237, whose many relations are for the Compare page.
    """
    if dataset == EXAMPLES_ON:
        return Section("", {})
    setups = [
        [MODELS[model], measured_with(reproduction, dataset, model, "relations", model)]
        for model in MIAO_MODELS
    ]
    setup_table = {"The runs": pd.DataFrame(setups, columns=["Model", MEASURED])}
    if not reproduction.done(dataset, *MIAO_MODELS):
        return Section("", setup_table)

    dp_convkb = reproduction.means(dataset, "dp-convkb", "relation")
    convkb = reproduction.means(dataset, "convkb", "relation", within="dp-convkb")
    sides = reproduction.means(dataset, "dp-convkb", ["relation", "side"])
    order = dp_convkb.sort_values("queries", ascending=False, kind="stable").index
    queries = [f"{count:,.0f}" for count in dp_convkb["queries"][order]]
    first_columns = {"Relation": order, "Queries": queries}
    by_model = {
        f"{MODELS[model]} {label}": _cells(means[metric].reindex(order))
        for metric, label in _METRIC_LABELS.items()
        for model, means in (("dp-convkb", dp_convkb), ("convkb", convkb))
    }
    by_side = {
        f"{side} {label}": _cells(sides[metric].xs(side, level="side").reindex(order))
        for metric, label in _METRIC_LABELS.items()
        for side in _SIDES
    }
    tables = {
        "Miao's Figure 5, from our runs": pd.DataFrame(first_columns | by_model),
        "Miao's Figure 6: DP-ConvKB by the side asked for": pd.DataFrame(first_columns | by_side),
    }
    wins = (dp_convkb["mrr"] > convkb["mrr"].reindex(dp_convkb.index)).sum()
    finding = (
        f"On the {dp_convkb['queries'].sum():,.0f} queries that DP-ConvKB ranked, its MRR is above "
        f"ConvKB's for {wins} of {counted(len(dp_convkb), 'relation')}."
    )
    return Section(finding, tables | setup_table)
