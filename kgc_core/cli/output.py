"""Printing and saving. Results go to standard output, remarks to standard error."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kgc_core.errors import KgcError

if TYPE_CHECKING:
    import pandas as pd


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=1))


def print_table(
    table: "pd.DataFrame", as_json: bool = False, as_csv: bool = False, as_latex: bool = False
) -> None:
    """Print a table for people, unless another form is asked for."""
    from kgc_core.results.tables import as_text_table, records, to_csv

    if as_json:
        print_json(records(table))
    elif as_csv:
        sys.stdout.flush()
        sys.stdout.buffer.write(to_csv(table).encode())
    else:
        print("Nothing to show." if table.empty else as_text_table(table, as_latex))


def print_rows(rows: list[dict[str, Any]], as_json: bool = False) -> None:
    """Print a table that has a dictionary for each row."""
    import pandas as pd

    print_table(pd.DataFrame(rows), as_json)


def remark(*lines: str) -> None:
    """Print the lines that are not empty to standard error."""
    sys.stdout.flush()  # so that remarks follow their table in a log of both streams
    for line in filter(None, lines):
        print(line, file=sys.stderr)


def check_output(path: Path | None) -> None:
    """Refuse a path that `save_table` could not write, before the work is done."""
    from kgc_core.files import check_free
    from kgc_core.results.tables import WRITERS

    if path is None:
        return
    if path.suffix[1:].lower() not in WRITERS:
        raise KgcError(f"End the name {path} with one of .{', .'.join(WRITERS)}.")
    check_free(path)


def save_table(table: "pd.DataFrame", path: Path) -> None:
    """Write a new file, in the format that its suffix names."""
    from kgc_core.files import write_new
    from kgc_core.results.tables import WRITERS

    to_bytes = WRITERS[path.suffix[1:].lower()]
    write_new(path.parent, {path.name: lambda: to_bytes(table)})
    remark(f"Wrote {len(table):,} rows to {path}.")


@contextmanager
def progress_bar() -> Iterator[Callable[[float], None]]:
    """Yield a function that takes the share done. A terminal shows it after two seconds."""
    from tqdm import tqdm

    layout = "{percentage:3.0f}% |{bar:12}| {elapsed}<{remaining}"
    with tqdm(total=1.0, bar_format=layout, delay=2, leave=False, disable=None) as bar:

        def show(share: float) -> None:
            bar.update(min(share, 0.999) - bar.n)

        yield show


@contextmanager
def on_interrupt(hint: str) -> Iterator[None]:
    """Print the hint if the user presses Ctrl-C within the block."""
    try:
        yield
    except KeyboardInterrupt:
        remark(hint)
        raise
