"""The widgets that say how to read a file. Their values are needed before they can be drawn."""

from typing import Any

import pandas as pd
import streamlit as st

from kgc_core.importing.delimited import DELIMITERS
from kgc_core.importing.reading import Unclear
from kgc_core.ui.text import prose

_ENCODINGS = [
    *("utf-8", "utf-16", "cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256"),
    *("cp1257", "mac-roman", "gb18030", "big5", "shift-jis", "euc-kr"),
]
_ADVICE = {
    "columns": "Choose the head, the relation and the tail.",
    "relation": "Choose the relation's column, or type one relation for all rows.",
    "header": "Say under *More* what the first row is.",
    "delimiter": "Choose the delimiter under *More*.",
    "encoding": "Choose the encoding under *More*.",
    "sheets": "Choose the sheets or files to read.",
    "min_weight": "Give the least weight to keep under *More*.",
    "types": "Under *More*, give the two types, or merge them if each number is one entity.",
    "merge_types": "If each is one entity, merge them under *More*; if not, add type columns.",
}
_PAIRS = {
    "name_columns": ("Head's name", "Tail's name"),
    "type_columns": ("Head's type", "Tail's type"),
}
_PLAIN = ("relation", "header", "delimiter", "quotes", "encoding", "sheets")
_IMPORT_ONLY = ("min_weight", "merge_types", "types", "seed")


class ReadingForm:
    """`key` names the files, so that other files start afresh. Columns are kept as numbers."""

    def __init__(self, key: str, importing: bool) -> None:
        self._key, self._importing = key, importing

    def _get(self, name: str) -> Any:
        return st.session_state.get(f"{self._key}-{name}")

    def _widget(self, name: str) -> dict[str, Any]:
        return {"key": f"{self._key}-{name}"}

    def options(self) -> dict[str, Any]:
        names = _PLAIN + _IMPORT_ONLY * self._importing
        options = {name: self._get(name) for name in names}
        options["relation"] = (options["relation"] or "").strip() or None
        parts = ["Head", "Tail"] if options["relation"] else ["Head", "Relation", "Tail"]
        if any(map(self._get, parts)):
            found = self._get("found") or {}
            columns = [self._get(part) or found.get(part) for part in parts]
            options["columns"] = columns if all(columns) else None
        for option, labels in _PAIRS.items():
            options[option] = pair if all(pair := list(map(self._get, labels))) else None
        return {name: value for name, value in options.items() if value not in (None, [], "")}

    def remember(self, places: dict[str, int]) -> None:
        """The columns that were found unaided, so that a user need change only one."""
        if "columns" not in self.options():
            st.session_state[f"{self._key}-found"] = {k.capitalize(): p for k, p in places.items()}

    def _column(self, label: str, top: pd.DataFrame, **more: Any) -> None:
        first: Any = top.iloc[(top != "").sum(axis=1).argmax()] if len(top) else {}
        shown = {
            number: f"{number}: {first[title] if title == str(number) else title}"[:40]
            for number, title in enumerate(top.columns, 1)
        }
        found = shown.get((self._get("found") or {}).get(label, 0), "Choose…")
        more |= {"format_func": shown.__getitem__, "placeholder": found, **self._widget(label)}
        st.selectbox(label, list(shown), None, **more)

    def _select(self, label: str, name: str, options: dict[Any, str], **more: Any) -> None:
        more |= {"placeholder": "Automatic", **self._widget(name)}
        st.selectbox(label, list(options), None, lambda x: options.get(x, x), **more)

    def draw(self, top: pd.DataFrame, unclear: Unclear | None) -> None:
        """`top` has the first rows, under the columns' titles."""
        if unclear and unclear.choices:
            st.session_state[f"{self._key}-choices"] = unclear.choices
        if choices := self._get("choices"):
            st.multiselect("Sheets or files with facts", choices, **self._widget("sheets"))
        if top.shape[1]:
            one_relation = bool((self._get("relation") or "").strip())
            for label, cell in zip(
                ("Head", "Relation", "Tail"), st.columns(3, gap="xsmall"), strict=True
            ):
                with cell:
                    self._column(label, top, disabled=one_relation and label == "Relation")
            about = {"placeholder": "Such as: knows", **self._widget("relation")}
            st.text_input("Or one relation for all rows", **about)
        in_more = unclear and unclear.option not in ("columns", "relation", "sheets")
        if in_more:
            st.session_state[f"{self._key}-more"] = True
        with st.expander("More", expanded=bool(self._get("more"))):
            self._more(top)

    def _more(self, top: pd.DataFrame) -> None:
        left, right = st.columns(2, gap="xsmall")
        with left:
            self._select("First row", "header", {True: "Column names", False: "A fact"})
            self._select("Quotes", "quotes", {True: "Wrap cells", False: "Are text"})
        with right:
            self._select("Delimiter", "delimiter", {word: word for word in DELIMITERS})
            encodings = {name: name for name in _ENCODINGS}
            self._select("Encoding", "encoding", encodings, accept_new_options=True)
        if not self._importing:
            return
        for labels in _PAIRS.values() if top.shape[1] > 3 else ():
            for label, cell in zip(labels, (left, right), strict=True):
                with cell:
                    self._column(label, top)
        left.number_input("Least weight to keep", value=None, **self._widget("min_weight"))
        right.number_input("Seed of the split", 0, 2**32 - 1, **self._widget("seed"))
        about = {"placeholder": "Such as: person,company", **self._widget("types")}
        st.text_input("Type of all heads, and of all tails", **about)
        st.toggle("An id with two types is one entity", **self._widget("merge_types"))


def ask(unclear: Unclear) -> None:
    st.warning(f"{prose(unclear.why)} **{_ADVICE[unclear.option]}**")
    if unclear.sample is not None:
        show_top(unclear.sample)


def show_top(top: pd.DataFrame) -> None:
    st.dataframe(top.rename_axis("Line"), height=35 * (min(len(top), 6) + 1) + 3)
