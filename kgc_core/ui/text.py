"""Keeping names and messages as text, in widgets that read Markdown and charts that read HTML."""

import html
import re
from collections.abc import Iterable


def code(name: str) -> str:
    """A name as a Markdown code span, the one form that Streamlit leaves alone."""
    name = " ".join(name.splitlines())
    fence = "`" * (1 + max(map(len, re.findall("`+", name)), default=0))
    return f"{fence} {name} {fence}"


def prose(message: str) -> str:
    """A sentence in which nothing turns into emphasis, a formula or an image."""
    return re.sub(r"([\\`*_\[\]$<>#~|:!])", r"\\\1", message)


def chart_text(names: Iterable[str], width: int | None = None) -> list[str]:
    """Names for Plotly. One longer than `width` keeps its end, where Freebase paths differ."""
    cut = (name if not width or len(name) <= width else "…" + name[1 - width :] for name in names)
    return [html.escape(name, quote=False) for name in cut]
