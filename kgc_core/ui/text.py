"""Keeping names and messages as text, in widgets that read Markdown and charts that read HTML."""

import html
import re
from collections import Counter
from collections.abc import Iterable, Sequence

# Streamlit finds icons, emoji, links and arrows even in escaped text. An invisible word joiner
# inside each keeps it from doing so.
_JOINER = "\u2060"
_SHORTCUTS = re.compile(
    r"(?<=:)(?=[\w+-]+:|material/|//)|(?<=www)(?=\.)|(?<=\w)(?=@)|(?<=[-<>~])(?=[->=])"
)
_WORD_GAP = re.compile(r"[\s_/-]+")


def code(name: str) -> str:
    """Return a name as a Markdown code span, in which Streamlit shows it literally."""
    name = " ".join(name.splitlines()).replace(":material/", f":{_JOINER}material/")
    fence = "`" * (1 + max(map(len, re.findall("`+", name)), default=0))
    return f"{fence} {name} {fence}"


def escape_markdown(message: str) -> str:
    """Return the text escaped so that nothing turns into emphasis, maths, a link or an image."""
    return re.sub(r"([\\`*_\[\]$<>#~|:!&])", r"\\\1", _SHORTCUTS.sub(_JOINER, message))


def _truncate(name: str, width: int) -> str:
    """Return a name cut to `width` characters, between words if that keeps half of them."""
    if len(name) <= width:
        return name
    breaks = [gap.start() for gap in _WORD_GAP.finditer(name[:width])]
    end = breaks[-1] if breaks and breaks[-1] >= width // 2 else width - 1
    return f"{name[:end]}…"


def _path_abbreviations(path: str, width: int) -> list[str]:
    """Return a Freebase path's last segments, then its last one with each earlier one."""
    *earlier, last = path.replace("./", "/").removeprefix("/").split("/")
    endings = [f"…{path[slash.start() :]}" for slash in re.finditer("/", path)]
    end = next((text for text in endings if len(text) <= width), None)
    end = end or f"…/{_truncate(last, width - 2)}"
    return [end, *(f"{segment}/…/{last}" for segment in reversed(earlier))]


def _abbreviations(name: str, width: int) -> list[str]:
    """Return ways to write a long name, from one that fits `width` to the whole name."""
    if name.startswith("/"):
        return [*_path_abbreviations(name, width), name]
    endings = [f"…{name[gap.end() :]}" for gap in _WORD_GAP.finditer(name)]
    fitting = [text for text in endings if len(text) <= width]
    longer = [text for text in endings if len(text) > width]
    return [_truncate(name, width), *fitting[:1], *reversed(longer), name]


def short_names(names: Iterable[str], width: int) -> list[str]:
    """Return the names cut to `width`, between words. Different names stay different.

    Those that would come out the same are given by their ends, and made as much longer as it takes.
    """
    names = list(names)
    options = {name: _abbreviations(name, width) for name in names if len(name) > width}
    while True:
        uses = Counter(texts[0] for texts in options.values())
        clashing = [texts for texts in options.values() if uses[texts[0]] > 1 and len(texts) > 1]
        if not clashing:
            return [options[name][0] if name in options else name for name in names]
        for texts in clashing:
            del texts[0]


def without_shared_start(names: Sequence[str]) -> list[str]:
    """Return the names with "…" for a start, up to a hyphen, that all the hyphenated ones share."""
    hyphenated = [name for name in names if "-" in name]
    if len(hyphenated) < 2:
        return list(names)
    shared = hyphenated[0].rpartition("-")[0]
    while shared and not all(name.startswith(f"{shared}-") for name in hyphenated):
        shared = shared.rpartition("-")[0]
    if not shared:
        return list(names)
    return [f"…{name[len(shared) + 1 :]}" if "-" in name else name for name in names]


def path_ends(relations: Iterable[str], width: int = 20) -> list[str]:
    """Return the relations with Freebase's long paths cut to their ends, and others whole."""
    relations = list(relations)
    paths = [name for name in relations if name.startswith("/")]
    ends = dict(zip(paths, short_names(paths, width), strict=True))
    return [ends.get(name, name) for name in relations]


def path_end(relation: str) -> str:
    """Return one relation as `path_ends` would."""
    return path_ends([relation])[0]


def chart_text(names: Iterable[str], width: int | None = None) -> list[str]:
    """Return names escaped for Plotly, which reads HTML, and cut to any `width`."""
    if width:
        names = short_names(names, width)
    return [html.escape(name, quote=False) for name in names]


def aided_text(names: Iterable[str], aids: Iterable[str], width: int | None = None) -> list[str]:
    """Return `chart_text`, with each run's aids, which are never cut, on a line below its name."""
    return [
        f"{name}<br><i>{label}</i>" if label else name
        for name, label in zip(chart_text(names, width), aids, strict=True)
    ]
