"""Charts and tables, drawn the same way on every page."""

from typing import Any

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from kgc_core.ui.charts.style import METRIC_NAMES

_HELP = {
    "mrr": "Mean of 1 / rank of the true answer. 1 is perfect.",
    "mr": "Mean rank of the true answer. Lower is better.",
    "hits@1": "Share of queries whose true answer comes first.",
    "hits@3": "Share of queries whose true answer is in the top 3.",
    "hits@10": "Share of queries whose true answer is in the top 10.",
}


def chart(figure: go.Figure) -> None:
    st.plotly_chart(figure, config={"displaylogo": False})


def table(frame: pd.DataFrame, rows: int = 12, **columns: Any) -> None:
    """At most `rows` rows high. Keywords configure columns; metrics are known already."""
    number = st.column_config.NumberColumn
    config: dict[str, Any] = {name: name.replace("_", " ").capitalize() for name in frame.columns}
    config |= {
        name: number(config[name], format="localized")
        for name in frame.select_dtypes("integer").columns
    }
    config |= {
        name: number(label, help=_HELP[name], format="%.1f" if name == "mr" else "%.3f")
        for name, label in METRIC_NAMES.items()
    }
    config["tie_rate"] = number(
        "Tie rate", help="Share of queries whose answer ties with a wrong one.", format="percent"
    )
    height = 35 * (min(rows, max(1, len(frame))) + 1) + 3
    st.dataframe(
        frame, hide_index=True, height=height, column_config=config | columns, placeholder=""
    )


def metric_choice() -> str:
    return st.selectbox("Metric", list(METRIC_NAMES), format_func=METRIC_NAMES.__getitem__)


def answers_table(answers: pd.DataFrame) -> None:
    """What `Run.predict` gave, with places."""
    status = {
        "": "",
        "train": "known: trained on",
        "valid": "true: held out",
        "test": "true: held out",
    }
    kind = answers.columns[0]
    shown = pd.DataFrame(
        {
            "place": range(1, len(answers) + 1),
            "answer": answers["name"],
            "id": answers[kind],
            "score": answers["score"],
            "in_the_data": answers["split"].map(status),
        }
    )
    score = st.column_config.NumberColumn(
        "Score", help="Higher is better. Scores compare within one query only.", format="%.2f"
    )
    if answers[kind].equals(answers["name"]):
        shown = shown.drop(columns="id")
    table(shown, score=score, place=st.column_config.NumberColumn("#", width=40))
