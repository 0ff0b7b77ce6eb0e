"""The widgets that say how to read a file. Their values are needed before they can be drawn."""

from typing import Any

import pandas as pd
import streamlit as st

from kgc_core.importing.delimited import DELIMITERS
from kgc_core.importing.reading import Unclear
from kgc_core.ui import widgets
from kgc_core.ui.text import escape_markdown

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
_COLUMN_PAIRS = {
    "name_columns": ("Head's name", "Tail's name"),
    "type_columns": ("Head's type", "Tail's type"),
}
_COMMON = ("relation", "header", "delimiter", "quotes", "encoding", "sheets")
_IMPORT_ONLY = ("min_weight", "merge_types", "types", "seed")


class ReadingForm:
    """The import options for some files.

    `key` names the files, so that other files start afresh. Columns are given by their numbers.
    """

    def __init__(self, key: str, importing: bool) -> None:
        self._key = key
        self._importing = importing

    def _get(self, name: str) -> Any:
        return st.session_state.get(f"{self._key}-{name}")

    def _key_argument(self, name: str) -> dict[str, Any]:
        return {"key": f"{self._key}-{name}"}

    def options(self) -> dict[str, Any]:
        """Return the options that the user has set, as keywords for the importer."""
        names = _COMMON + _IMPORT_ONLY if self._importing else _COMMON
        options = {name: self._get(name) for name in names}
        options["relation"] = (options["relation"] or "").strip() or None
        parts = ["Head", "Tail"] if options["relation"] else ["Head", "Relation", "Tail"]
        if any(map(self._get, parts)):
            detected = self._get("detected") or {}
            columns = [self._get(part) or detected.get(part) for part in parts]
            options["columns"] = columns if all(columns) else None
        for option, labels in _COLUMN_PAIRS.items():
            pair = [self._get(label) for label in labels]
            options[option] = pair if all(pair) else None
        return {name: value for name, value in options.items() if value not in (None, [], "")}

    def remember_detected(self, columns: dict[str, int]) -> None:
        """Store the columns that the importer detected, so that a user need change only one."""
        if "columns" not in self.options():
            by_label = {part.capitalize(): number for part, number in columns.items()}
            st.session_state[f"{self._key}-detected"] = by_label

    def _column_choice(self, label: str, first_rows: pd.DataFrame, disabled: bool = False) -> None:
        """Draw a choice of column. One without a title is shown by a cell of the fullest row."""
        fullest_row: Any = (
            first_rows.iloc[(first_rows != "").sum(axis=1).argmax()] if len(first_rows) else {}
        )
        options = {}
        for number, title in enumerate(first_rows.columns, 1):
            text = fullest_row[title] if title == str(number) else title
            options[number] = f"{number}: {text}"[:40]
        detected = self._get("detected") or {}
        st.selectbox(
            label,
            list(options),
            index=None,
            format_func=options.__getitem__,
            placeholder=options.get(detected.get(label, 0), "Choose…"),
            disabled=disabled,
            **self._key_argument(label),
        )

    def _option_choice(self, label: str, name: str, options: dict[Any, str], **kwargs: Any) -> None:
        kwargs |= {"placeholder": "Automatic", **self._key_argument(name)}
        st.selectbox(label, list(options), None, lambda x: options.get(x, x), **kwargs)

    def draw(self, first_rows: pd.DataFrame, unclear: Unclear | None) -> None:
        """Draw the form. `first_rows` has the top of the file, under the columns' titles."""
        if unclear and unclear.choices:
            st.session_state[f"{self._key}-choices"] = unclear.choices
        if choices := self._get("choices"):
            st.multiselect("Sheets or files with facts", choices, **self._key_argument("sheets"))
        if first_rows.shape[1]:
            one_relation = bool((self._get("relation") or "").strip())
            for label, cell in zip(
                ("Head", "Relation", "Tail"), st.columns(3, gap="xsmall"), strict=True
            ):
                with cell:
                    self._column_choice(
                        label, first_rows, disabled=one_relation and label == "Relation"
                    )
            about = {"placeholder": "Such as: knows", **self._key_argument("relation")}
            st.text_input("Or one relation for all rows", **about)
        in_more = unclear and unclear.option not in ("columns", "relation", "sheets")
        if in_more:
            st.session_state[f"{self._key}-more"] = True
        with st.expander("More", expanded=bool(self._get("more"))):
            self._more_options(first_rows)

    def _more_options(self, first_rows: pd.DataFrame) -> None:
        left, right = st.columns(2, gap="xsmall")
        with left:
            self._option_choice("First row", "header", {True: "Column names", False: "A fact"})
            self._option_choice("Quotes", "quotes", {True: "Wrap cells", False: "Are text"})
        with right:
            self._option_choice("Delimiter", "delimiter", {word: word for word in DELIMITERS})
            encodings = {name: name for name in _ENCODINGS}
            self._option_choice("Encoding", "encoding", encodings, accept_new_options=True)
        if not self._importing:
            return
        if first_rows.shape[1] > 3:
            for labels in _COLUMN_PAIRS.values():
                for label, cell in zip(labels, (left, right), strict=True):
                    with cell:
                        self._column_choice(label, first_rows)
        left.number_input("Least weight to keep", value=None, **self._key_argument("min_weight"))
        right.number_input("Seed of the split", 0, 2**32 - 1, **self._key_argument("seed"))
        about = {"placeholder": "Such as: person,company", **self._key_argument("types")}
        st.text_input("Type of all heads, and of all tails", **about)
        st.toggle("An id with two types is one entity", **self._key_argument("merge_types"))


def show_question(unclear: Unclear) -> None:
    """Draw what the importer could not settle, and which option answers it."""
    st.warning(f"{escape_markdown(unclear.why)} **{_ADVICE[unclear.option]}**")
    if unclear.sample is not None:
        show_first_rows(unclear.sample)


def show_first_rows(first_rows: pd.DataFrame) -> None:
    """Draw the top of a file, with its line numbers."""
    st.dataframe(
        first_rows.rename_axis("Line"), height=widgets.table_height(min(len(first_rows), 6))
    )
