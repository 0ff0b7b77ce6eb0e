import re

import streamlit as st

from kgc_core.papers import breakdowns, experiments, questions, report
from kgc_core.papers.published import published_examples, published_links
from kgc_core.papers.reproduction import Reproduction, reproductions
from kgc_core.papers.wording import Section, ours, title
from kgc_core.ui import caches, pickers, shell, url, widgets
from kgc_core.ui.charts import papers as charts
from kgc_core.words import in_words

VIEWS = {
    "links": "Main table",
    "ties": "Ties",
    "filters": "Filter shapes",
    "attention": "Attention",
    "own": "Own entity",
    "categories": "By category",
    "relations": "By relation",
    "examples": "Two examples",
}
CHARTED = {
    "links": (experiments.MODELS, ("miao", "xie")),
    "filters": (experiments.FILTERS, ("miao",)),
    "attention": (experiments.ATTENTIONS, ("xie",)),
}
BESIDE = (*CHARTED, "ties", "own")
ONLY_ON = {"relations": "wn18rr", "examples": experiments.EXAMPLES_ON}


def side_by_side(work: Reproduction, dataset: str, part: str) -> None:
    rows, papers = CHARTED[part]
    sources = {f"Published: {name.title()}": published_links(name, dataset) for name in papers}
    if part == "links":
        again = questions.re_evaluated(dataset)
        sources["Re-evaluated"] = {row: figures for row, (figures, _) in again.items()}
    sources["Ours"] = {row: figures for row in rows if (figures := ours(work, dataset, row))}
    mrr = {name: {row: f.mrr for row, f in each.items()} for name, each in sources.items()}
    widgets.chart(charts.side_by_side(rows, mrr), "published-and-ours")


def bars(part: str, section: Section) -> None:
    """From the same cells as the tables."""
    for name, table in section.tables.items():
        rows = table.set_index(table.columns[0])
        if part == "ties":
            mrr = rows.filter(regex="^(Published|Ours)")
        elif part == "own":
            mrr = rows.filter(regex="^Ours")[rows["Ours"] != ""]
        elif not name.startswith("Miao"):
            continue
        elif part == "categories":
            mrr = rows[:2].filter(regex="^(head|tail)").T
        else:
            mrr = rows.filter(like="MRR").rename(columns=lambda label: label.removesuffix(" MRR"))
        st.markdown(f"**{name}**")
        figure = charts.grouped_bars(mrr.replace("", "nan").astype(float))
        with widgets.wide(chart := "-".join(re.findall(r"\w+", name.lower()))):
            widgets.chart(figure, chart)


def finding(section: Section) -> None:
    """The finding in a plain box, since it may as well be a failure as a success."""
    with st.container(border=True, key="finding"):
        if section.not_reproduced:
            st.markdown(
                ":orange-badge[:material/warning: Not reproduced] Our runs fall short of the "
                f"published MRR of {in_words(section.not_reproduced)}."
            )
        st.markdown(section.finding)


def tables(part: str, section: Section) -> None:
    for number, (name, table) in enumerate(section.tables.items(), 1):
        st.markdown(f"**{name}**")
        widgets.text_table(table, f"papers-{part}-{number}")


def onwards(work: Reproduction, dataset: str, part: str) -> None:
    def runs(rows: list[str]) -> list[str]:
        return [work.folders[dataset, row][0].name for row in rows if work.done(dataset, row)]

    if part == "ties" and (tied := runs(list(experiments.AT_PAPER_SETTINGS)[::-1])):
        shell.link("Ties", "Look at the ties themselves", dataset=dataset, run=tied[0])
    elif part == "filters" and (first := runs(["convkb"])):
        shell.link("Filter shapes", "Each seed and relation", dataset=dataset, study=first[0])
    elif part == "attention" and (all_kinds := runs(list(experiments.ATTENTIONS))):
        shell.link("Compare", "By relation", dataset=dataset, run=all_kinds, view="relation")
    elif part == "examples":
        for example, run in ((e, r) for e in published_examples() for r in runs(["reinceptione"])):
            query = {key: example[key] for key in ("head", "relation")}
            shell.link(
                "Attention", f"Explore {example['query']}", dataset=dataset, run=run, **query
            )
    elif main := runs(list(breakdowns.MIAOS if part == "relations" else breakdowns.XIES)):
        view = {"categories": "category", "relations": "relation"}.get(part, "overall")
        shell.link("Compare", "Compare these runs", dataset=dataset, run=main, view=view)


with shell.page(
    "Papers",
    "What Miao et al. 2022 and Xie et al. 2020 published, beside what others and we have measured.",
):
    records = reproductions()
    with st.sidebar:
        whose = {n: "Shipped runs" if r.runs_from == "shipped" else n for n, r in records.items()}
        source = url.choice("Our figures from", "source", whose, help="kgc reproduce adds yours.")
    work = caches.reproduction(records[source])
    part = url.tabs(VIEWS)
    if ONLY_ON.get(part) in work.datasets:
        dataset = ONLY_ON[part]
    else:
        on = {name: title(name) for name in work.datasets}
        dataset = url.choice(
            "Dataset", "on", on, widget=st.radio, horizontal=True, label_visibility="collapsed"
        )
    if part == "examples" and dataset == experiments.EXAMPLES_ON:
        pickers.dataset(dataset)
    with st.spinner("Reading the runs…"):
        section = caches.paper_section(work, dataset, part)
    left, right = st.columns([2, 3], gap="large") if part in BESIDE else (st.container(),) * 2
    with left:
        if section.finding:
            finding(section)
        st.markdown(report.about(work, part))
        onwards(work, dataset, part)
    with right:
        side_by_side(work, dataset, part) if part in CHARTED else bars(part, section)
    tables(part, section)
