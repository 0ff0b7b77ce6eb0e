"""Keeping names and messages as text, in widgets that read Markdown and charts that read HTML."""

import html
import re
from collections.abc import Iterable

# Streamlit finds icons, emoji, links and arrows even in escaped text. An invisible word joiner
# inside each keeps it from doing so.
_JOINER = "\u2060"
_SHORTCUTS = re.compile(
    r"(?<=:)(?=[\w+-]+:|material/|//)|(?<=www)(?=\.)|(?<=\w)(?=@)|(?<=[-<>~])(?=[->=])"
)


def code(name: str) -> str:
    """A name as a Markdown code span, in which Streamlit changes nothing but its icons."""
    name = " ".join(name.splitlines()).replace(":material/", f":{_JOINER}material/")
    fence = "`" * (1 + max(map(len, re.findall("`+", name)), default=0))
    return f"{fence} {name} {fence}"


def prose(message: str) -> str:
    """A sentence in which nothing turns into emphasis, a formula, a link or an image."""
    return re.sub(r"([\\`*_\[\]$<>#~|:!&])", r"\\\1", _SHORTCUTS.sub(_JOINER, message))


def _shortened(name: str, width: int | None) -> str:
    if not width or len(name) <= width:
        return name
    return f"…{name[1 - width :]}" if name.startswith("/") else f"{name[: width - 1]}…"


def path_end(relation: str) -> str:
    """A whole Freebase path would fill a narrow table or a legend. Other names stay whole."""
    return _shortened(relation, 20) if relation.startswith("/") else relation


def chart_text(names: Iterable[str], width: int | None = None) -> list[str]:
    """Names for Plotly, cut to `width`. A Freebase path keeps its end, where those differ."""
    return [html.escape(_shortened(name, width), quote=False) for name in names]
