"""Second tables: the names and types of ids, and the numberings of OpenKE, PyKEEN and DGL-KE."""

import re

import pandas as pd

from kgc_core.data.dataset import is_in, normalise_text
from kgc_core.errors import KgcError
from kgc_core.importing import headers
from kgc_core.importing.reading import listing
from kgc_core.importing.sheet import ABOUT, Sheet


def _filled(sheet: Sheet) -> pd.DataFrame:
    return sheet.cells[(sheet.cells != "").any(axis=1)].apply(normalise_text)


def node_header(sheet: Sheet) -> tuple[list[str], int] | None:
    """The header of a table about entities, and the line that it stands on."""
    rows = [(sheet.header, 0)] if sheet.header else []
    rows += [(list(row), line) for line, row in sheet.cells.head(5 * (not rows)).iterrows()]  # type: ignore[misc]
    return next(((row, line) for row, line in rows if headers.node_roles(row)), None)


def described(rows: pd.DataFrame, header: list[str], ids: pd.Index | None = None) -> pd.DataFrame:
    """Id, name and type, by the header. Of several id columns, the one with most of the `ids`."""
    places = {role: place for role, place in headers.node_roles(header).items() if place in rows}
    if ids is not None and (rivals := [p for p in headers.id_columns(header) if p in rows]):
        places["id"] = max(rivals, key=lambda place: is_in(ids, rows.iloc[:, place]).sum())
    about = pd.DataFrame({role: normalise_text(rows[place]) for role, place in places.items()})
    about = about.reindex(columns=ABOUT, fill_value="").astype("str")
    about["type"] = about["type"].str.removeprefix(":")
    for place, title in enumerate(header):
        if headers.key(title) == "description" and place in rows:
            about["description"] = normalise_text(rows[place])
    if space := headers.id_space(header[places.get("id", 0)]):
        about["type"] = space
    return about[about["id"] != ""]


def read_names(sheet: Sheet, ids: pd.Index) -> pd.DataFrame:
    """Without a header: id, name and type; or id and type, if the file is called so."""
    rows = _filled(sheet)
    if found := node_header(sheet):
        header, line = found
        return described(rows.loc[line + 1 :], header, ids)
    if rows.shape[1] not in (2, 3):
        raise KgcError(f"{sheet.name} needs a header with id, and name or type, to give names.")
    second = "type" if "type" in sheet.name.rpartition("/")[2].lower() else "name"
    header = ["id", second, "type" if second == "name" else "name"]
    if is_in(rows[1], ids).sum() > is_in(rows[0], ids).sum():
        header[:2] = header[1::-1]
    return described(rows, header)


def _two_columns(rows: pd.DataFrame, number_last: bool) -> pd.DataFrame:
    """Where spaces part the cells, a name may have fallen into several."""
    lines = (" ".join(row) for row in rows.to_numpy())
    pairs = [line.rsplit(None, 1) if number_last else line.strip().split(None, 1) for line in lines]
    return pd.DataFrame(pairs, dtype="str").fillna("")


def read_numbering(sheet: Sheet) -> pd.Series:
    """Names, indexed by their numbers."""
    rows = _filled(sheet)
    if sheet.form.startswith("space") and rows.shape[1] > 2:
        rows = _two_columns(rows, "2id" in sheet.name)
    if rows.shape[1] != 2:
        raise KgcError(f"{sheet.name} should have two columns: a name and a number.")
    rows = rows[(rows != "").all(axis=1)]
    digits = [rows[place].str.fullmatch(r"\d+") for place in (0, 1)]
    number = int((digits[1].sum(), "2id" in sheet.name) > (digits[0].sum(), False))
    rows = rows[digits[number]].drop_duplicates()
    names = rows[1 - number].set_axis(pd.Index(rows[number]))
    if not names.index.is_unique:
        twice = listing(list(names.index[names.index.duplicated()]))
        raise KgcError(f"{sheet.name} gives the number {twice} to more than one name.")
    return names


def numbered_kind(name: str) -> str | None:
    """ "entity" or "relation", if a file of this name is a numbering."""
    found = re.fullmatch(r"(entit|relation)(y|ies|s)?(2id\..*|_to_id\..*|_ids\.del|\.dict.*)", name)
    return found and ("entity" if found[1] == "entit" else "relation")
