"""Delimited text: which sign parts the cells, and whether quotes wrap them or belong to them."""

import csv
import re
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

from kgc_core.errors import KgcError
from kgc_core.importing.headers import is_header
from kgc_core.importing.list_markup import detect_list_markup
from kgc_core.importing.reading import ImportOptions, Unclear, series
from kgc_core.importing.regular import read_regular
from kgc_core.importing.sheet import Sheet, grid

DELIMITERS = {"tab": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": " "}
_BLOCK = 200
Lines = Callable[[], Iterator[str]]


def _reader(lines: Any, delimiter: str, quotes: bool) -> Iterator[list[str]]:
    quoting: Any = csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE
    return csv.reader(
        lines, delimiter=delimiter, quoting=quoting, strict=True, skipinitialspace=True
    )


def _alone(line: str, delimiter: str) -> tuple[list[str], bool]:
    """One line's cells, and whether its quotes had to be taken as text."""
    snug = re.sub(rf'"[ \t]+(?={re.escape(delimiter)}|\s*$)', '"', line)
    with suppress(csv.Error):
        return next(_reader([snug], delimiter, quotes=True)), False
    return next(_reader([line], delimiter, quotes=False)), True


def _usual_width(rows: list[list[str]]) -> tuple[int, float]:
    """The commonest number of cells above one, and the share of rows that have that many."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    width = max(widths, key=lambda width: (widths[width], width), default=1)
    return width, widths[width] / len(rows)


def _delimiter(name: str, sample: list[str]) -> str:
    rows = {d: [_alone(line.strip(" \r\n"), d)[0] for line in sample] for d in DELIMITERS.values()}
    signs = [sign for sign in rows if sign != " "]
    for line in range(min(10, len(sample))):
        for sign in signs:
            if is_header(rows[sign][line]) and (line == 0 or len(rows[sign][line]) > 2):
                return sign
    widths = {sign: _usual_width(rows[sign]) for sign in rows}
    likely = [sign for sign in signs if 2 * sum(len(row) > 1 for row in rows[sign]) >= len(sample)]
    if "\t" in likely:
        return "\t"
    likely = [sign for sign in likely if widths[sign][0] > 2] or likely
    steadiest = max((widths[sign][1] for sign in likely), default=0)
    likely = [sign for sign in likely if widths[sign][1] > steadiest - 0.2]
    if len(likely) > 1:
        names = [word for word, sign in DELIMITERS.items() if sign in likely]
        why = f"The cells of {name} could be parted by {' or by '.join(names)}."
        raise Unclear(why, f"Say which, as in --delimiter {names[-1]}.", "delimiter")
    return likely[0] if likely else " " if widths[" "][1] >= 0.5 else "\t"


def _quotes_wrap_cells(lines: Lines, sample: list[str]) -> bool:
    """Between tabs, quotes are text unless they stand just where a spreadsheet would put them."""
    if all('"' in line for line in sample[1:] or sample):
        return True
    quoted = islice((line for line in lines() if '"' in line), 1000)
    cells = [cell.strip() for line in quoted for cell in line.split("\t")]
    needless = any(re.fullmatch(r'"[^",;\s]([^",;]*[^",;\s])?"', cell) for cell in cells)
    bare = any(re.match(r'[^"]+"[^"]', cell) for cell in cells)
    return not bare and (not needless or sample[0].count('"') >= 4)


def _one_record(
    waiting: deque[str], text: Iterator[str], delimiter: str, width: int
) -> tuple[list[str], int, bool]:
    """The next row, how many lines it takes, and whether it has a stray quote.

    Such a quote never fuses rows: its line is read alone, and the others go on waiting.
    """
    taken: list[str] = []

    def feed() -> Iterator[str]:
        while line := waiting.popleft() if waiting else next(text, ""):
            taken.append(line)
            yield line

    with suppress(csv.Error):
        row = next(_reader(feed(), delimiter, quotes=True))
        if len(taken) == 1 or {taken[i].count(delimiter) for i in (0, -1)} != {width - 1}:
            return row, len(taken), False
    waiting.extendleft(reversed(taken[1:]))
    row, stray = _alone(taken[0], delimiter)
    return row, 1, stray


def _records(
    text: Iterator[str], delimiter: str, width: int, strays: list[int]
) -> Iterator[tuple[int, list[str]]]:
    """Numbered rows: a block at a time where each line is a row, and else one by one."""
    number = 1
    while waiting := deque(islice(text, _BLOCK)):
        with suppress(csv.Error):
            if len(rows := list(_reader(waiting, delimiter, quotes=True))) == len(waiting):
                yield from enumerate(rows, number)
                number += len(rows)
                continue
        while waiting:
            row, lines, stray = _one_record(waiting, text, delimiter, width)
            strays += [number] * stray
            yield number, row
            number += lines


def _given_delimiter(given: str) -> str:
    sign = DELIMITERS.get(given.lower(), "\t" if given == r"\t" else given)
    if len(sign) != 1 or sign in '"\r\n':
        raise KgcError(f"The delimiter is one character, or one of {', '.join(DELIMITERS)}.")
    return sign


def _each(change: Callable[[str], str], lines: Lines) -> Iterator[str]:
    return map(change, lines())


def read_delimited(
    name: str, utf8: Callable[[], bytes], lines: Lines, encoding: str, reading: ImportOptions
) -> Sheet:
    top = list(islice((line for line in lines() if line.strip()), 500))
    sample = [line for line in top if not line.startswith("#")] or top
    if not sample:
        return Sheet(name, "empty", grid(name, []))
    markup = detect_list_markup(sample)
    for strip in markup.values():
        lines, sample = partial(_each, strip, lines), list(map(strip, sample))
    strays: list[int] = []
    try:
        stated = re.fullmatch(r'"?sep=(.)"?\s*', sample[0])
        given = reading.delimiter or (stated and stated[1])
        delimiter = _given_delimiter(given) if given else _delimiter(name, sample)
        quotes = reading.quotes
        if quotes is None:
            quotes = delimiter != "\t" or _quotes_wrap_cells(lines, sample)
        width, _ = _usual_width([_alone(line, delimiter)[0] for line in sample])
        cells = None if markup else read_regular(name, utf8(), delimiter, quotes, width)
        if cells is None and quotes:
            cells = grid(name, _records(lines(), delimiter, width, strays))
        elif cells is None:
            cells = grid(name, enumerate(_reader(lines(), delimiter, quotes=False), 1))
    except csv.Error as error:
        raise KgcError(f"{name} is not a table of text: {error}.") from error
    notes = [f"The {kind} on the lines of {name} are not part of the names." for kind in markup]
    if strays:
        where = f"line{'s' * (len(strays) > 1)} {series(list(map(str, strays[:8])), len(strays))}"
        notes.append(f"Quotes that wrap no cell are kept as text: {name}, {where}.")
    elif reading.quotes is None and not quotes:
        notes.append(f"The quotes in {name} are kept as text.")
    word = next((word for word, sign in DELIMITERS.items() if sign == delimiter), repr(delimiter))
    return Sheet(name, f"{word}-separated text, {encoding}", cells, notes=notes)
