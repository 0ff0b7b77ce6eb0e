"""The main table and the four questions. Each finding is worded from its own figures."""

from collections.abc import Mapping

import pandas as pd

from kgc_core.papers.experiments import AT_PAPER_SETTINGS, ATTENTIONS, FILTERS, MODELS
from kgc_core.papers.filters import network_size
from kgc_core.papers.published import RE_EVALUATIONS, Figures, published_links
from kgc_core.papers.reproduction import Gap, Reproduction
from kgc_core.papers.wording import (
    MEASURED,
    Section,
    figures_text,
    gap_text,
    interval_text,
    measured_with,
    ours,
)
from kgc_core.results.comparison import is_clear
from kgc_core.words import in_words

#: A smaller change in MRR is called none.
NEGLIGIBLE_MRR = 0.01
#: The paper that proposed each model, as `published_links` names it.
PROPOSED_BY = {"reinceptione": "xie", "inceptione": "xie", "dp-convkb": "miao", "mf-convkb": "miao"}
TIE_RULES = ("top", "random", "bottom")
_FIGURES_TITLE = "MRR / MR / Hits@10"


def re_evaluated(dataset: str) -> dict[str, tuple[Figures, str]]:
    """Return, by row, the figures of an independent re-evaluation and its source."""
    return {
        row: (figures, source)
        for source in RE_EVALUATIONS
        for row, figures in published_links(source, dataset).items()
    }


def link_prediction(reproduction: Reproduction, dataset: str) -> Section:
    """Return the main table: each model's published, re-evaluated and measured figures."""
    measured = {model: ours(reproduction, dataset, model) for model in MODELS}
    tables = {_FIGURES_TITLE: _link_prediction_table(reproduction, dataset, measured)}
    mrr = {model: figures.mrr for model, figures in measured.items() if figures}
    if not mrr:
        return Section("", tables)

    def mrr_text(model: str) -> str:
        sampled = reproduction.results(dataset, model)[0].state.sampled
        return f"{mrr[model]:.3f} on a sample" if sampled else f"{mrr[model]:.3f}"

    best = max(mrr, key=lambda model: mrr[model])
    sentences = [f"The highest MRR of our runs is {MODELS[best]}'s, {mrr_text(best)}."]
    not_reproduced = []
    for model, paper in PROPOSED_BY.items():
        published = published_links(paper, dataset).get(model)
        if model not in mrr or published is None:
            continue
        sentences.append(
            f"{MODELS[model]} reaches {mrr_text(model)} (published: {published.mrr:.3f})."
        )
        _, high = reproduction.interval(dataset, model)
        if high < published.mrr:
            not_reproduced.append(MODELS[model])
    return Section(" ".join(sentences), tables, tuple(not_reproduced))


def _link_prediction_table(
    reproduction: Reproduction, dataset: str, measured: Mapping[str, Figures | None]
) -> pd.DataFrame:
    miao, xie = published_links("miao", dataset), published_links("xie", dataset)
    independent = {
        model: f"{figures_text(figures)} ({source})"
        for model, (figures, source) in re_evaluated(dataset).items()
    }
    lines = [
        [
            name,
            figures_text(miao.get(model)),
            figures_text(xie.get(model)),
            independent.get(model, ""),
            figures_text(measured[model]),
            measured_with(reproduction, dataset, model, "links", model),
        ]
        for model, name in MODELS.items()
    ]
    for name, figures in xie.items():
        is_our_row = name.islower()  # the others are spelt as in the paper
        if not is_our_row and figures_text(figures):
            lines.append([name, "", figures_text(figures), "", "", "Published only"])
    columns = ["Model", "Published: Miao", "Published: Xie", "Re-evaluated", "Ours", MEASURED]
    return pd.DataFrame(lines, columns=columns)


def ties(reproduction: Reproduction, dataset: str) -> Section:
    """Return the MRR of Miao's models under each tie rule, beside the published one."""
    miao = published_links("miao", dataset)
    lines, sentences, not_reproduced = [], [], []
    for row, model in AT_PAPER_SETTINGS.items():
        published = miao.get(model)
        start = [MODELS[model], f"{published.mrr:.3f}" if published else ""]
        setup = measured_with(reproduction, dataset, row, "ties", model)
        if not reproduction.done(dataset, row):
            lines.append([*start, "", "", "", "", setup])
            continue
        means = {rule: reproduction.means(dataset, row, ties=rule).iloc[0] for rule in TIE_RULES}
        mrr = {rule: means[rule]["mrr"] for rule in TIE_RULES}
        tied = f"{means['top']['tie_rate']:.1%}"
        rate = reproduction.results(dataset, row)[0].record.settings["lr"]
        by_rule = [f"{value:.3f}" for value in mrr.values()]
        lines.append([*start, *by_rule, tied, f"{setup}; rate {rate:g}"])

        ties_matter = mrr["top"] - mrr["random"] >= NEGLIGIBLE_MRR
        if ties_matter:
            effect = (
                "putting the answer first lifts its MRR "
                f"from {mrr['random']:.3f} to {mrr['top']:.3f}"
            )
        else:
            effect = f"the rule makes no difference: its MRR is {mrr['random']:.3f}"
        sentences.append(f"{MODELS[model]} ties in {tied} of its queries, and {effect}.")
        if published is None:
            continue
        low, high = reproduction.interval(dataset, row, "top")
        falls_short = high < published.mrr
        if falls_short:
            not_reproduced.append(MODELS[model])
        if model == "dp-convkb" and falls_short:
            sentences.append(
                f"Even under `top` ({interval_text(low, high)}) it is far from the published "
                f"{published.mrr:.3f}, so neither the model nor its ties give that figure here."
            )
        elif model == "dp-convkb" and ties_matter:
            sentences.append(
                f"That is in reach of the published {published.mrr:.3f}, so ties could explain it."
            )
    rule_columns = [f"Ours: {rule}" for rule in TIE_RULES]
    columns = ["Model", "Published: Miao", *rule_columns, "Queries tied", MEASURED]
    tables = {"MRR under each tie rule": pd.DataFrame(lines, columns=columns)}
    return Section(" ".join(sentences), tables, tuple(not_reproduced))


def filters(reproduction: Reproduction, dataset: str) -> Section:
    """Return Miao's Table 4, with each row's gap to ConvKB's 1x3 filters."""
    miao = published_links("miao", dataset)
    gaps = {
        row: reproduction.gap(dataset, row, "convkb")
        for row in FILTERS
        if row != "convkb" and reproduction.same_recipe(dataset, row, "convkb")
    }
    lines = []
    for row, shapes in FILTERS.items():
        size = ""
        if results := reproduction.results(dataset, row):
            settings = results[0].record.settings
            size = f"{network_size(settings['filters'], settings['dim']):,}"
        model = "convkb" if row == "convkb" else "mf-convkb"
        lines.append(
            [
                shapes,
                figures_text(miao.get(row)),
                figures_text(ours(reproduction, dataset, row)),
                gap_text(gaps[row]) if row in gaps else "",
                size,
                measured_with(reproduction, dataset, row, "filters", model),
            ]
        )
    columns = ["Filters", "Published: Miao", "Ours", "MRR less 1x3's", "Network weights", MEASURED]
    finding = _filters_finding(reproduction, dataset, gaps)
    return Section(finding, {_FIGURES_TITLE: pd.DataFrame(lines, columns=columns)})


def _filters_finding(reproduction: Reproduction, dataset: str, gaps: Mapping[str, Gap]) -> str:
    """Return how three shapes do against 1x3 alone, and against the better tall shape alone."""
    if "mf-convkb" not in gaps:
        return ""
    gap = gaps["mf-convkb"]
    sentences = [f"Against 1x3 alone, three shapes {_shapes_effect(gap)} in MRR: {gap_text(gap)}."]
    tall_rows = [row for row in ("filters-2x3", "filters-3x3") if row in gaps]
    if tall_rows:
        best = max(tall_rows, key=lambda row: gaps[row].difference)
        sentences.append(f"The better tall shape, {FILTERS[best]}, gives {gap_text(gaps[best])}.")
        if reproduction.same_recipe(dataset, "mf-convkb", best):
            gap = reproduction.gap(dataset, "mf-convkb", best)
            sentences.append(f"Against that, three shapes {_shapes_effect(gap)}: {gap_text(gap)}.")
    if any(len(reproduction.results(dataset, row)) < 2 for row in [*gaps, "convkb"]):
        sentences.append("Some rows have one seed, so their intervals leave out seed noise.")
    return " ".join(sentences)


def _shapes_effect(gap: Gap) -> str:
    """Return the words that follow "three shapes"."""
    if not is_clear(gap.low, gap.high):
        return "make no clear difference"
    return "do better" if gap.difference > 0 else "do worse"


def attention(reproduction: Reproduction, dataset: str) -> Section:
    """Return Xie's Table 3, with each attention's gap to InceptionE."""
    xie = published_links("xie", dataset)
    templates = {
        "reinceptione-global": "Global attention alone {} against InceptionE.",
        "reinceptione-local": "Local attention alone {}.",
        "reinceptione": "Having both {}.",
    }
    lines, sentences = [], []
    for row, label in ATTENTIONS.items():
        gap_cell = ""
        if row != "inceptione" and reproduction.same_recipe(dataset, row, "inceptione"):
            gap = reproduction.gap(dataset, row, "inceptione")
            gap_cell = gap_text(gap)
            if row in templates:
                sentences.append(templates[row].format(_attention_effect(gap)))
        model = "inceptione" if row == "inceptione" else "reinceptione"
        lines.append(
            [
                label,
                figures_text(xie.get(row)),
                figures_text(ours(reproduction, dataset, row)),
                gap_cell,
                measured_with(reproduction, dataset, row, "attention", model),
            ]
        )
    if reproduction.same_recipe(dataset, "reinceptione-query", "reinceptione"):
        gap = reproduction.gap(dataset, "reinceptione-query", "reinceptione")
        sentences.append(f"Letting the query steer both {_attention_effect(gap)}: {gap_text(gap)}.")
    if sentences and any(len(reproduction.results(dataset, row)) == 1 for row in ATTENTIONS):
        sentences.append("With one seed in a row, a gap of a few thousandths may be the seed's.")
    columns = ["Attention", "Published: Xie", "Ours", "MRR less InceptionE's", MEASURED]
    return Section(" ".join(sentences), {_FIGURES_TITLE: pd.DataFrame(lines, columns=columns)})


def _attention_effect(gap: Gap) -> str:
    """Return the words that follow an attention's name, such as "adds 0.004"."""
    if not is_clear(gap.low, gap.high):
        return "makes no clear difference"
    verb = "adds" if gap.difference > 0 else "costs"
    return f"{verb} {abs(gap.difference):.3f}"


def own_entity(reproduction: Reproduction, dataset: str) -> Section:
    """Return what each model gains when the query's own entity is no candidate."""
    lines, gains = [], {}
    for model, name in MODELS.items():
        cells = ["", "", "", ""]
        if results := reproduction.results(dataset, model):
            kept = reproduction.means(dataset, model)["mrr"].iloc[0]
            removed = reproduction.means(dataset, model, remove_own=True)["mrr"].iloc[0]
            gains[name] = removed - kept
            above_answer = pd.concat([result.counts["own"] == 2 for result in results]).mean()
            cells = [f"{kept:.3f}", f"{removed:.3f}", f"{gains[name]:+.3f}", f"{above_answer:.1%}"]
        lines.append([name, *cells, measured_with(reproduction, dataset, model, "own", model)])

    sentences = []
    xie_models = [name for name in ("ReInceptionE", "InceptionE") if name in gains]
    if xie_models:
        xie_gains = [f"{gains[name]:.3f} to {name}" for name in xie_models]
        sentences.append(f"It adds {in_words(xie_gains)}.")
    if gains:
        largest = max(gains, key=lambda name: gains[name])
        sentences.append(f"The largest gain is {largest}'s, {gains[largest]:.3f}.")
    columns = ["Ours", "Ours, own entity removed", "Gain", "Own entity above the answer"]
    table = pd.DataFrame(lines, columns=["Model", *columns, MEASURED])
    return Section(" ".join(sentences), {"MRR": table})
