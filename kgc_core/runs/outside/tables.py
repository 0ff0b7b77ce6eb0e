"""Tables of text from a file or a DataFrame, and the entities and relations that they name."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from kgc_core.data.dataset import Dataset, Vocabulary, normalise_text
from kgc_core.errors import KgcError
from kgc_core.importing.formats import read_sheets
from kgc_core.importing.headers import key
from kgc_core.importing.parts import Unpacker
from kgc_core.importing.reading import ImportOptions, Unclear
from kgc_core.importing.sheet import Sheet
from kgc_core.runs.trained import in_training
from kgc_core.words import counted


def read_sheet(path: Path) -> Sheet:
    """Return the cells of a CSV, TSV or Parquet file, or of a workbook's first sheet, as text."""
    parts = Unpacker().of_path(path)
    if len(parts) != 1:
        raise KgcError(f"{path.name} holds {counted(len(parts), 'file')}: give one table.")
    try:
        sheets = read_sheets(parts[0], ImportOptions())
    except Unclear as error:  # its own advice names flags of `kgc import`
        raise KgcError(f"{error.why} Save it as CSV in UTF-8, or as Parquet.") from error
    if not sheets or sheets[0].cells.empty:
        raise KgcError(f"{path.name} has no rows.")
    return sheets[0]


def with_header(sheet: Sheet) -> pd.DataFrame:
    """Return the rows under the columns' names, which may be in the first row."""
    if sheet.header is not None:
        return sheet.cells.set_axis(sheet.header, axis=1)
    rows = sheet.cells[(sheet.cells != "").any(axis=1)]
    return rows.iloc[1:].set_axis(rows.iloc[0].tolist(), axis=1)


def find_column(table: pd.DataFrame, names: Sequence[str]) -> int | None:
    """Return the position of the first of these names, whatever the case, spaces and signs."""
    keys = [key(str(title)) for title in table.columns]
    return next((keys.index(name) for name in names if name in keys), None)


def indices_of(texts: pd.Series, vocabulary: Vocabulary) -> np.ndarray:
    """Return the index for each id or unique name, and a negative number for any other text."""
    texts = normalise_text(texts.reset_index(drop=True))
    found = vocabulary.find_all(texts)
    # Our CSV files put an apostrophe before a text that a spreadsheet would take for a formula.
    guarded = (found < 0) & texts.str.startswith("'").to_numpy()
    if guarded.any():
        found[guarded] = vocabulary.find_all(texts[guarded].str.removeprefix("'"))
    return found


def lost_zeros_hint(texts: pd.Series, vocabulary: Vocabulary) -> str:
    """Return a sentence if the texts are ids that have lost their leading zeros, and else ""."""
    padded = vocabulary.ids[vocabulary.ids.str.fullmatch("0[0-9]+")]
    shortened = padded.str.lstrip("0").difference(vocabulary.ids)
    if not texts.isin(shortened).any():
        return ""
    return f" Ids such as {padded[0]} have lost their leading zeros: keep ids as text."


def positions_by_id(
    label: str, ids: pd.Series, data: Dataset, vocabulary: Vocabulary
) -> np.ndarray:
    """Return where in `ids` each entity, or each relation, of the dataset stands, or -1.

    Only those that train lacks may be missing. Ids that the dataset lacks are passed over.
    """
    kind = vocabulary.kind
    indices = indices_of(ids, vocabulary)
    is_known = indices >= 0
    times = np.bincount(indices[is_known], minlength=len(vocabulary))
    doubled = vocabulary.ids[times > 1]
    if len(doubled):
        raise KgcError(
            f"{label} has {counted(len(doubled), f'{kind} id')} more than once, "
            f"such as {doubled[0]!r}."
        )
    missing = vocabulary.ids[(times == 0) & in_training(data, kind)]
    if len(missing):
        raise KgcError(
            f"{label} lacks {counted(len(missing), f'{kind} id')} of the training facts of "
            f"{data.name}, such as {missing[0]!r}.{lost_zeros_hint(ids, vocabulary)}"
        )
    positions = np.full(len(vocabulary), -1)
    positions[indices[is_known]] = np.flatnonzero(is_known)
    return positions
