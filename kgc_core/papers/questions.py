"""The main table and the four questions. Each finding is worded from its own figures."""

import pandas as pd

from kgc_core.papers.experiments import AT_PAPER_SETTINGS, ATTENTIONS, FILTERS, MODELS
from kgc_core.papers.filters import network_size
from kgc_core.papers.published import RE_EVALUATIONS, Figures, published_links
from kgc_core.papers.reproduction import Reproduction
from kgc_core.papers.wording import (
    MEASURED,
    Section,
    gap_text,
    measured_with,
    ours,
    span,
    three,
)
from kgc_core.results.comparison import is_clear
from kgc_core.words import in_words

#: A smaller change in MRR is called none.
SLIGHT = 0.01


def re_evaluated(dataset: str) -> dict[str, tuple[Figures, str]]:
    """By row: someone else's independent figures, and who that is."""
    sources = ((published_links(source, dataset), source) for source in RE_EVALUATIONS)
    return {row: (figures, source) for rows, source in sources for row, figures in rows.items()}


def links(work: Reproduction, dataset: str) -> Section:
    miao, xie = published_links("miao", dataset), published_links("xie", dataset)
    again, rows, mrr = re_evaluated(dataset), [], {}
    for model, name in MODELS.items():
        if figures := ours(work, dataset, model):
            mrr[model] = figures.mrr
        other = f"{three(again[model][0])} ({again[model][1]})" if model in again else ""
        how = measured_with(work, dataset, model, "links", model)
        rows.append(
            [name, three(miao.get(model)), three(xie.get(model)), other, three(figures), how]
        )
    for name, figures in xie.items():
        if not name.islower() and three(figures):
            rows.append([name, "", three(figures), "", "", "Published only"])
    columns = ["Model", "Published: Miao", "Published: Xie", "Re-evaluated", "Ours", MEASURED]
    finding, missed = "", []
    if mrr:

        def figure(model: str) -> str:
            sampled = work.results(dataset, model)[0].state.sampled
            return f"{mrr[model]:.3f} on a sample" if sampled else f"{mrr[model]:.3f}"

        best = max(mrr, key=mrr.__getitem__)
        finding = f"The highest MRR of our runs is {MODELS[best]}'s, {figure(best)}."
        claims = {"reinceptione": xie, "inceptione": xie, "dp-convkb": miao, "mf-convkb": miao}
        for model in (model for model, paper in claims.items() if model in mrr and model in paper):
            published = claims[model][model].mrr
            finding += f" {MODELS[model]} reaches {figure(model)} (published: {published:.3f})."
            if work.interval(dataset, model)[1] < published:
                missed.append(MODELS[model])
    table = pd.DataFrame(rows, columns=columns)
    return Section(finding, {"MRR / MR / Hits@10": table}, tuple(missed))


def ties(work: Reproduction, dataset: str) -> Section:
    miao, rows, said, missed = published_links("miao", dataset), [], [], []
    for row, model in AT_PAPER_SETTINGS.items():
        published = f"{miao[model].mrr:.3f}" if model in miao else ""
        line = {"Model": MODELS[model], "Published: Miao": published}
        rows.append(line)
        line |= dict.fromkeys(["Ours: top", "Ours: random", "Ours: bottom", "Queries tied"], "")
        line[MEASURED] = measured_with(work, dataset, row, "ties", model)
        if not work.done(dataset, row):
            continue
        rules = {
            rule: work.means(dataset, row, ties=rule).iloc[0]
            for rule in ("top", "random", "bottom")
        }
        line |= {f"Ours: {rule}": f"{means['mrr']:.3f}" for rule, means in rules.items()}
        line["Queries tied"] = f"{rules['top']['tie_rate']:.1%}"
        line[MEASURED] += f"; rate {work.results(dataset, row)[0].record.settings['lr']:g}"
        top, fair = rules["top"]["mrr"], rules["random"]["mrr"]
        text = f"{MODELS[model]} ties in {line['Queries tied']} of its queries"
        if top - fair < SLIGHT:
            text += f", and the rule makes no difference: its MRR is {fair:.3f}."
        else:
            text += f", and putting the answer first lifts its MRR from {fair:.3f} to {top:.3f}."
        low, high = work.interval(dataset, row, "top")
        if model in miao and high < miao[model].mrr:
            missed.append(MODELS[model])
        if model == "dp-convkb" and model in miao:
            if high < miao[model].mrr:
                text += (
                    f" Even under `top` ({span(low, high)}) it is far from the published "
                    f"{published}, so neither the model nor its ties give that figure here."
                )
            elif top - fair >= SLIGHT:
                text += f" That is in reach of the published {published}, so ties could explain it."
        said.append(text)
    return Section(" ".join(said), {"MRR under each tie rule": pd.DataFrame(rows)}, tuple(missed))


def _verdict(gap: tuple[float, float, float]) -> str:
    """What several filter shapes do, given their gap and its interval."""
    difference, low, high = gap
    if not is_clear(low, high):
        return "make no clear difference"
    return "do better" if difference > 0 else "do worse"


def filters(work: Reproduction, dataset: str) -> Section:
    miao, rows, gaps = published_links("miao", dataset), [], {}
    for row, shapes in FILTERS.items():
        size = ""
        if results := work.results(dataset, row):
            settings = results[0].record.settings
            size = f"{network_size(settings['filters'], settings['dim']):,}"
        if row != "convkb" and work.alike(dataset, row, "convkb"):
            gaps[row] = work.gap(dataset, row, "convkb")
        gap = gap_text(gaps[row]) if row in gaps else ""
        how = measured_with(
            work, dataset, row, "filters", "convkb" if row == "convkb" else "mf-convkb"
        )
        rows.append([shapes, three(miao.get(row)), three(ours(work, dataset, row)), gap, size, how])
    columns = ["Filters", "Published: Miao", "Ours", "MRR less 1x3's", "Network weights", MEASURED]
    finding = ""
    if "mf-convkb" in gaps:
        over = gaps["mf-convkb"]
        finding = f"Against 1x3 alone, three shapes {_verdict(over)} in MRR: {gap_text(over)}."
        if alone := [row for row in ("filters-2x3", "filters-3x3") if row in gaps]:
            best = max(alone, key=lambda row: gaps[row][0])
            finding += f" The better tall shape, {FILTERS[best]}, gives {gap_text(gaps[best])}."
            if work.alike(dataset, "mf-convkb", best):
                over = work.gap(dataset, "mf-convkb", best)
                finding += f" Against that, three shapes {_verdict(over)}: {gap_text(over)}."
        if min(len(work.results(dataset, row)) for row in [*gaps, "convkb"]) < 2:
            finding += " Some rows have one seed, so their intervals leave out seed noise."
    return Section(finding, {"MRR / MR / Hits@10": pd.DataFrame(rows, columns=columns)})


def _change(gap: tuple[float, float, float]) -> str:
    """What an attention does, given its gap and its interval."""
    difference, low, high = gap
    if not is_clear(low, high):
        return "makes no clear difference"
    return f"{'adds' if difference > 0 else 'costs'} {abs(difference):.3f}"


def attention(work: Reproduction, dataset: str) -> Section:
    xie, rows, said = published_links("xie", dataset), [], []
    steps = {
        "reinceptione-global": "Global attention alone {} against InceptionE.",
        "reinceptione-local": "Local attention alone {}.",
        "reinceptione": "Having both {}.",
    }
    for row, kind in ATTENTIONS.items():
        gap = ""
        if row != "inceptione" and work.alike(dataset, row, "inceptione"):
            gap = gap_text(change := work.gap(dataset, row, "inceptione"))
            said += [steps[row].format(_change(change))] if row in steps else []
        model = "inceptione" if row == "inceptione" else "reinceptione"
        how = measured_with(work, dataset, row, "attention", model)
        rows.append([kind, three(xie.get(row)), three(ours(work, dataset, row)), gap, how])
    if work.alike(dataset, "reinceptione-query", "reinceptione"):
        change = work.gap(dataset, "reinceptione-query", "reinceptione")
        said.append(f"Letting the query steer both {_change(change)}: {gap_text(change)}.")
    if said and any(len(work.results(dataset, row)) == 1 for row in ATTENTIONS):
        said.append("With one seed in a row, a gap of a few thousandths may be the seed's.")
    columns = ["Attention", "Published: Xie", "Ours", "MRR less InceptionE's", MEASURED]
    return Section(" ".join(said), {"MRR / MR / Hits@10": pd.DataFrame(rows, columns=columns)})


def own(work: Reproduction, dataset: str) -> Section:
    rows, gains = [], {}
    for model, name in MODELS.items():
        line = ["", "", "", ""]
        if results := work.results(dataset, model):
            kept, removed = (
                work.means(dataset, model, remove_own=r).iloc[0] for r in (False, True)
            )
            gains[name] = removed["mrr"] - kept["mrr"]
            ahead = pd.concat([result.counts["own"] == 2 for result in results]).mean()
            line = [
                f"{kept['mrr']:.3f}",
                f"{removed['mrr']:.3f}",
                f"{gains[name]:+.3f}",
                f"{ahead:.1%}",
            ]
        rows.append([name, *line, measured_with(work, dataset, model, "own", model)])
    columns = ["Ours", "Ours, own entity removed", "Gain", "Own entity above the answer"]
    xies = [f"{gains[m]:.3f} to {m}" for m in ("ReInceptionE", "InceptionE") if m in gains]
    finding = f"It adds {in_words(xies)}. " if xies else ""
    if gains:
        most = max(gains, key=gains.__getitem__)
        finding += f"The largest gain is {most}'s, {gains[most]:.3f}."
    return Section(finding, {"MRR": pd.DataFrame(rows, columns=["Model", *columns, MEASURED])})
