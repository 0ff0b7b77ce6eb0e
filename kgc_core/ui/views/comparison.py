"""The views of the Compare page: a chart on the left, and the queries behind it on the right."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd
import streamlit as st

from kgc_core.data.statistics import CATEGORIES
from kgc_core.evaluation.metrics import group_labels
from kgc_core.methods.aids import labelled
from kgc_core.results.comparison import MACRO, MICRO, ONE_SEED, Comparison
from kgc_core.ui import caches, url, widgets
from kgc_core.ui.charts import comparison as charts
from kgc_core.ui.charts.style import METRIC_NAMES, pair_colours, run_colours
from kgc_core.ui.text import code, short_names
from kgc_core.ui.views.examples import examples
from kgc_core.words import counted

GROUPS = {
    "relation": "Relation",
    "category": "Category",
    "side": "Side asked",
    "degree": "Given entity's degree",
    "answer_degree": "Answer's degree",
}
ROWS_PER_PAGE = 12


@dataclass
class ComparisonViews:
    """The page's tabs, for one comparison, metric and tie rule.

    An entry is one run, or several that differ only in their seed.
    """

    comparison: Comparison
    metric: str
    ties: str

    @property
    def models(self) -> dict[str, str]:
        """Return each entry's model."""
        entries = self.comparison.entries
        results = self.comparison.results
        return {entry: results[runs[0]].record.model for entry, runs in entries.items()}

    @property
    def colours(self) -> dict[str, str]:
        return run_colours(self.models)

    def options(self, width: int) -> dict[str, str]:
        """Return labels for the entries that still differ when cut to `width` characters."""
        entries = self.comparison.entries
        names = zip(entries, short_names(entries, width), strict=True)
        return {entry: labelled(name, self.comparison.aids[entry]) for entry, name in names}

    def table(self, *by: str) -> pd.DataFrame:
        """Return each entry's metrics, grouped by these columns."""
        with st.spinner("Resampling the test facts…"):
            return caches.comparison_table(self.comparison, by, self.ties)

    def click_handler(self, *by: str) -> Callable[[Sequence[str]], None]:
        """Return a callback that chooses a clicked point's run and group for the examples."""

        def choose(point: Sequence[str]) -> None:
            if point[0] in self.comparison.entries and not {MICRO, MACRO} & set(point):
                url.update(dict(zip(("of", *by), point, strict=True)))

        return choose

    def group_choice(self, by: str) -> str:
        """Draw a choice of one group, at first that with most queries, and return it."""
        labels = group_labels(self.comparison.queries, by)
        groups = labels.drop_duplicates().sort_values(by).astype(str)
        options = dict(zip(groups[by], groups.iloc[:, -1], strict=True))
        if by == "category":  # these two offer their empty groups too
            options = {name: name for name in CATEGORIES}
        elif by == "side":
            options = {"head": "head", "tail": "tail"}
        return url.choice(GROUPS[by], by, options, str(labels[by].mode()[0]))

    def examples(self, *by: str) -> tuple[str, ...]:
        """Draw a choice of entry and groups with their example queries, and return the choice."""
        group_widths = [3 / len(by) for _ in by]
        first, *others = st.columns([3, *group_widths], gap="xsmall")
        with first:
            entry = url.choice("Examples of", "of", self.options(26 if by else 50))
        group = {}
        for name, column in zip(by, others, strict=True):
            with column:
                group[name] = self.group_choice(name)
        examples(self.comparison, [entry], self.ties, **group)
        return entry, *group.values()

    def metrics_table(self, table: pd.DataFrame, name: str, rows: int = 10) -> None:
        """Draw all metrics, with the chosen one's interval and spread. The CSV has them all."""
        shown = table.drop(columns=table.filter(regex="_(low|high|sd)$").columns)
        interval = widgets.interval_text(table, self.metric, 0 if self.metric == "mr" else 3)
        next_column = list(shown.columns).index(self.metric) + 1
        shown.insert(next_column, "interval", interval)
        if table["seeds"].max() > 1:
            shown.insert(next_column + 1, "sd", table[f"{self.metric}_sd"])
        shown = shown[[*shown.columns.drop(["seeds", "queries"]), "queries"]]
        labels = {"interval": "95% interval", "sd": widgets.number_column("SD over seeds")}
        widgets.table(shown, name, rows=rows, download=table, **labels)

    def overall(self) -> None:
        """Draw each entry's metrics over all queries."""
        st.markdown(
            "A model has learnt something only if it beats both baselines. "
            "Where intervals overlap, pair the two runs before you call a winner."
        )
        table = self.table().sort_values(self.metric, ascending=self.metric == "mr", kind="stable")
        self.metrics_table(table, "comparison", rows=20)
        left, right = st.columns([3, 2], gap="medium")
        with left:
            widgets.chart(
                charts.overall(table, self.metric, self.colours), "overall", self.click_handler()
            )
        with right:
            self.examples()

    def relation(self) -> None:
        """Draw a heat map of the metric, for relations against entries."""
        table = self.table("relation")
        runs = table[table["run"] != "chance baseline"]
        if runs["run"].nunique() > charts.FEW_COLUMNS:
            for_chart, for_examples = st.container(), st.container()
        else:
            for_chart, for_examples = st.columns([5, 3], gap="medium")
        with for_examples:
            entry, marked = self.examples("relation")
        with for_chart:
            st.markdown("Darker is better, and a small *n* deserves less trust. Click a cell.")
            relations = runs[~runs["relation"].isin([MICRO, MACRO])].drop_duplicates("relation")
            chart_area = widgets.scrollable("by-relation")
            shown = widgets.paginate(
                relations.sort_values("queries", ascending=False), ROWS_PER_PAGE, search=True
            )
            figure = charts.by_relation(
                runs, self.metric, [MICRO, MACRO, *shown["relation"]], (entry, marked)
            )
            with chart_area:
                widgets.chart(figure, "by-relation", self.click_handler("relation"))
        with st.expander("As a table, with intervals"):
            self.metrics_table(table, "by-relation-table")

    def category(self) -> None:
        """Draw the metric by relation category and by the side asked for."""
        by = "category", "side"
        left, right = st.columns([5, 3], gap="medium")
        with left:
            st.markdown("In M-1 and 1-M, see whether the *many* side is the harder. Click a bar.")
            figure = charts.by_category(self.table(*by), self.metric, self.colours)
            with widgets.scrollable("by-category"):
                widgets.chart(figure, "by-category", self.click_handler(*by))
        with right:
            self.examples(*by)
        with st.expander("As a table"):
            self.metrics_table(self.table(*by), "by-category-table")

    def degree(self) -> None:
        """Draw the metric by the degree of the answer, or of the given entity."""
        left, right = st.columns([5, 3], gap="medium")
        with left:
            whose = {"answer_degree": "the answer", "degree": "the given entity"}
            st.markdown("Does a model do better on entities that it has seen more often?")
            by = url.choice(
                "Degree of",
                "whose",
                whose,
                widget=st.radio,
                horizontal=True,
                label_visibility="collapsed",
            )
            figure = charts.by_degree(self.table(by), by, self.metric, self.colours)
            widgets.chart(figure, "by-degree", self.click_handler(by))
        with right:
            self.examples(by)
        with st.expander("As a table"):
            self.metrics_table(self.table(by), "by-degree-table")

    def paired(self) -> None:
        """Draw the paired difference between two entries, by group."""
        entries = self.options(44)
        if len(entries) < 2:
            st.info("Choose a second run above.")
            return
        sides = self.comparison.sides
        first_column, second_column, group_column = st.columns(3)
        with first_column:
            first = url.choice("First", "first", entries, sides[0])
        with second_column:
            second = url.choice("Second", "second", entries, sides[1 if first == sides[0] else 0])
        with group_column:
            by = url.choice("Group by", "by", GROUPS, resets=["page"])
        overall, table = (
            caches.paired_table(self.comparison, first, second, group, self.ties, self.metric)
            for group in (None, by)
        )
        left, right = st.columns([5, 3], gap="medium")
        with right:
            examples(self.comparison, [first, second], self.ties, **{by: self.group_choice(by)})
        with left:
            st.markdown(_verdict(overall, table, self.metric, self.comparison.aids))
            chart_area = st.container()
            if by == "relation":
                table = table.sort_values("queries", ascending=False, kind="stable")
            shown = widgets.paginate(table, ROWS_PER_PAGE, search=by == "relation")
            rows = charts.relation_rows(shown.assign(relation=shown[by]))
            colours = pair_colours({entry: self.models[entry] for entry in (first, second)})
            if len(shown):
                with chart_area:
                    figure = charts.paired(
                        shown, rows, [by], self.metric, colours, self.comparison.aids
                    )
                    widgets.chart(figure, "paired", lambda point: url.update({by: point[1]}))
            if len(self.comparison.entries[first] + self.comparison.entries[second]) == 2:
                st.caption(ONE_SEED)
        with st.expander("As a table"):
            widgets.table(table, "paired-table")


def _verdict(
    overall: pd.DataFrame, groups: pd.DataFrame, metric: str, aids: Mapping[str, str]
) -> str:
    """Return sentences on which of two entries is better, overall and by group."""
    row = overall.iloc[0]
    digits = 1 if metric == "mr" else 3
    gap = f"{row['difference']:+z,.{digits}f} {METRIC_NAMES[metric]}"
    interval = widgets.interval_text(overall, "difference", digits)[0]
    if interval:
        gap += f" ({interval})"
    of_all = f"of {counted(len(groups), 'group')}"
    if row["better"] in (row["first"], row["second"]):
        flips = f"The order flips in {groups['flips'].sum()} {of_all}."
        winner = labelled(code(row["better"]), aids[row["better"]])
        return f"Overall {gap}: {winner} is better. {flips}"
    first, second = ((groups["better"] == row[side]).sum() for side in ("first", "second"))
    wins = f"The first wins {first} {of_all}, the second {second}."
    return f"Overall {gap}: **no clear winner**. {wins}"
