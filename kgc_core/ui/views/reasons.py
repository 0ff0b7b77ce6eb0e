"""An answer's reasons in words, as the Query and Reasons pages show them."""

from collections.abc import Iterable

import pandas as pd
import streamlit as st

from kgc_core.data.dataset import Dataset
from kgc_core.ui.explaining import BASE_PART, Fact, first_chain, part_name, record
from kgc_core.ui.text import code, escape_markdown, path_end
from kgc_core.words import in_words

COMPILING = "On first use, the Reasoner compiles its loops, which takes about 20 seconds."


def fact_text(data: Dataset, fact: Fact) -> str:
    """Return a fact as plain text, for a widget that shows text literally."""
    return " · ".join(data.fact_labels(fact))


def facts_markdown(data: Dataset, facts: Iterable[Fact]) -> str:
    """Return facts as a list within a sentence."""
    phrases = []
    for fact in facts:
        head, relation, tail = data.fact_labels(fact)
        phrases.append(f"**{code(head)}** {code(path_end(relation))} **{code(tail)}**")
    return in_words(phrases)


def _part_markdown(data: Dataset, part: pd.Series, fact: Fact) -> str:
    """Return a part of a fact's score as an item of a Markdown list."""
    title = f"**{escape_markdown(part_name(part['part']))}, {part['contribution']:+z.1f}.**"
    rule = escape_markdown(" ".join(part["rule"].splitlines()))
    if pd.isna(part["cases"]):
        lines = [f"- {title} It has {rule}."]
    else:
        support = f"True in {record(part)}"
        if part["rules"] > 1:
            support += f", and the strongest of {part['rules']:,} rules that this part pools"
        lines = [f"- {title} {rule}.", f"{support}."]
    if part["facts"] and part["part"] != BASE_PART:
        chain = first_chain(part["facts"], (fact[0], fact[2]))
        lines.append(f"Here: {facts_markdown(data, chain)}.")
    return "  \n  ".join(lines)


def parts_list(data: Dataset, parts: pd.DataFrame, fact: Fact) -> None:
    """Draw parts of a fact's score, each with its rule, that rule's record, and a chain."""
    st.markdown("\n".join(_part_markdown(data, part, fact) for _, part in parts.iterrows()))
