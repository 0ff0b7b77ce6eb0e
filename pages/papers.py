"""The Papers page: the two papers' published results beside the reproduced ones."""

import re
from collections.abc import Iterable
from functools import partial
from itertools import product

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
TWO_COLUMN_VIEWS = (*CHARTED, "ties", "own")
FIXED_DATASET = {"relations": "wn18rr", "examples": experiments.EXAMPLES_ON}


def side_by_side(reproduction: Reproduction, dataset: str, part: str) -> None:
    """Draw each model's published, re-evaluated and reproduced MRR."""
    rows, papers = CHARTED[part]
    sources = {f"Published: {name.title()}": published_links(name, dataset) for name in papers}
    if part == "links":
        re_evaluated = questions.re_evaluated(dataset)
        sources["Re-evaluated"] = {row: figures for row, (figures, _) in re_evaluated.items()}
    reproduced = {row: ours(reproduction, dataset, row) for row in rows}
    sources["Ours"] = {row: figures for row, figures in reproduced.items() if figures}
    mrr = {name: {row: f.mrr for row, f in by_row.items()} for name, by_row in sources.items()}
    widgets.chart(charts.side_by_side(rows, mrr), "published-and-ours")


def bars(part: str, section: Section) -> None:
    """Draw the MRR in the section's tables as bar charts."""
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
        chart_name = "-".join(re.findall(r"\w+", name.lower()))
        with widgets.scrollable(chart_name):
            widgets.chart(figure, chart_name)


def finding(section: Section) -> None:
    """Draw the finding in a plain box, since it may as well be a failure as a success."""
    with st.container(border=True, key="finding"):
        if section.not_reproduced:
            st.markdown(
                ":orange-badge[:material/warning: Not reproduced] Our runs fall short of the "
                f"published MRR of {in_words(section.not_reproduced)}."
            )
        st.markdown(section.finding)


def tables(part: str, section: Section) -> None:
    """Draw the section's tables, each under its name."""
    for number, (name, table) in enumerate(section.tables.items(), 1):
        st.markdown(f"**{name}**")
        widgets.text_table(table, f"papers-{part}-{number}")


def finished_runs(reproduction: Reproduction, dataset: str, rows: Iterable[str]) -> list[str]:
    """Return the name of the run behind each of these rows that is done."""
    done = [row for row in rows if reproduction.done(dataset, row)]
    return [reproduction.folders[dataset, row][0].name for row in done]


def page_links(reproduction: Reproduction, dataset: str, part: str) -> None:
    """Draw links to the pages on which this part's runs can be explored."""
    runs = partial(finished_runs, reproduction, dataset)
    tied = runs(experiments.AT_PAPER_SETTINGS)
    convkb = runs(["convkb"])
    attending = runs(experiments.ATTENTIONS)
    main = runs(breakdowns.MIAO_MODELS if part == "relations" else breakdowns.XIE_MODELS)
    if part == "ties" and tied:
        shell.link("Ties", "Look at the ties themselves", dataset=dataset, run=tied[-1])
    elif part == "filters" and convkb:
        shell.link("Filter shapes", "Each seed and relation", dataset=dataset, study=convkb[0])
    elif part == "attention" and attending:
        shell.link("Compare", "By relation", dataset=dataset, run=attending, view="relation")
    elif part == "examples":
        for example, run in product(published_examples(), runs(["reinceptione"])):
            query = {key: example[key] for key in ("head", "relation")}
            label = f"Explore {example['query']}"
            shell.link("Attention", label, dataset=dataset, run=run, **query)
    elif main:
        view = {"categories": "category", "relations": "relation"}.get(part, "overall")
        shell.link("Compare", "Compare these runs", dataset=dataset, run=main, view=view)


with shell.page(
    "Papers",
    "What Miao et al. 2022 and Xie et al. 2020 published, beside what others and we have measured.",
):
    records = reproductions()
    with st.sidebar:
        labels = {
            name: "Shipped runs" if record.runs_from == "shipped" else name
            for name, record in records.items()
        }
        source = url.choice("Our figures from", "source", labels, help="kgc reproduce adds yours.")
    reproduction = caches.reproduction(records[source])
    part = url.tabs(VIEWS)
    if FIXED_DATASET.get(part) in reproduction.datasets:
        dataset = FIXED_DATASET[part]
    else:
        titles = {name: title(name) for name in reproduction.datasets}
        dataset = url.choice(
            "Dataset", "on", titles, widget=st.radio, horizontal=True, label_visibility="collapsed"
        )
    if part == "examples" and dataset == experiments.EXAMPLES_ON:
        pickers.dataset(dataset)
    with st.spinner("Reading the runs…"):
        section = caches.paper_section(reproduction, dataset, part)
    if part in TWO_COLUMN_VIEWS:
        left, right = st.columns([2, 3], gap="large")
    else:
        left = right = st.container()
    with left:
        if section.finding:
            finding(section)
        st.markdown(report.about(reproduction, part))
        page_links(reproduction, dataset, part)
    with right:
        if part in CHARTED:
            side_by_side(reproduction, dataset, part)
        else:
            bars(part, section)
    tables(part, section)
