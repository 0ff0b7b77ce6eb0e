"""A bundle of sheets becomes a dataset and its report."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kgc_core.data.dataset import COLUMNS, SPLITS, Dataset, indices_in, is_in, sorted_ids
from kgc_core.data.rdf_types import without_held_out_types
from kgc_core.errors import KgcError
from kgc_core.importing import held_out, identity, rows
from kgc_core.importing.bundle import Bundle
from kgc_core.importing.file_names import base, is_numbered
from kgc_core.importing.names import read_names, read_numbering
from kgc_core.importing.reading import (
    MAX_BYTES,
    MAX_ROWS,
    ImportOptions,
    check_limit,
    listing,
    series,
)
from kgc_core.importing.report import LOSSES, Report
from kgc_core.importing.sheet import ABOUT, Sheet
from kgc_core.importing.table import Table

_ENDS = ("head", "tail")


@dataclass(frozen=True, repr=False)
class Imported:
    """What a file was understood to hold. Of its first table, `top` has a few rows under their
    titles, and `places` the numbers of the columns for head, relation and tail.
    """

    data: Dataset
    report: Report
    top: pd.DataFrame
    places: dict[str, int]

    def __repr__(self) -> str:
        return str(self.report)


def _about(ids: pd.Series, names: pd.Series | str, types: pd.Series | str = "") -> pd.DataFrame:
    return pd.DataFrame({"id": ids, "name": names, "type": types}).drop_duplicates()


class _Assembly:
    def __init__(self, bundle: Bundle, reading: ImportOptions) -> None:
        self.bundle, self.reading, self.report = bundle, reading, Report()
        nothing = pd.DataFrame(columns=ABOUT, dtype="str")
        self.about = {"entity": [nothing], "relation": [nothing]}
        self.top = pd.DataFrame()
        self.places: dict[str, int] = {}
        self.skipped: list[pd.DataFrame] = []
        self.aside: dict[str, int] = {}

    def read(self, number: int, split: str, sheet: Sheet) -> pd.DataFrame:
        """One sheet's rows, with file, line, fate and split (-1 if the user gave none)."""
        table = rows.table_of(sheet, self.reading)
        facts = rows.facts_of(table, self.reading)
        rows.weigh(table, facts, self.reading.min_weight)
        given = None if split else rows.splits_of(table, facts)
        codes = pd.Index(SPLITS).get_indexer(pd.Index([split] if given is None else given))
        facts["split"] = np.broadcast_to(codes.astype(np.int8), len(facts))
        self._gather_names(table, facts)
        self._describe(table)
        self._replace_numbers(sheet, facts)
        skipped = {"file": number, "line": table.skipped.index, "fate": table.skipped.to_numpy()}
        self.skipped.append(pd.DataFrame(skipped).astype({"fate": rows.FATE}))
        return facts.assign(file=np.int32(number), line=facts.index)

    def _gather_names(self, table: Table, facts: pd.DataFrame) -> None:
        roles, types, whole = (
            table.roles,
            rows.end_types(table, self.reading),
            facts["fate"] == "kept",
        )
        for side, end in enumerate(_ENDS):
            if types:
                facts[f"{end}_type"] = types[side]
            if types or roles.names[side] is not None:
                names, kinds = table.column(roles.names[side]), types[side][whole] if types else ""
                self.about["entity"].append(_about(facts[end][whole], names[whole], kinds))
        if roles.relation_name is not None:
            named = _about(facts["relation"], table.column(roles.relation_name))
            self.about["relation"].append(named[~named["id"].duplicated(False)])
        self.about["entity"].append(rows.node_rows(table, facts))
        if table.sheet.about is not None:
            for about in self.about.values():
                about.append(table.sheet.about)

    def _describe(self, table: Table) -> None:
        sheet, report, titles = table.sheet, self.report, table.titles
        roles = rows.column_roles(table, self.reading)
        report.files.append(f"{sheet.name} as {sheet.form}")
        if not self.places:
            self.places = {role: place + 1 for place, role in roles.items() if role in COLUMNS}
            top = table.rows.head(8).reindex(columns=range(table.width), fill_value="")
            self.top = top.set_axis(titles, axis=1)
        said = [f'{role} is "{titles[place]}"' for place, role in reversed(roles.items())]
        said += [f'every relation is "{self.reading.relation}"'] * (not table.roles.relations)
        columns = f"Columns{', by number' * (table.header is None)}: {', '.join(said)}."
        unused = [title for place, title in enumerate(titles) if place not in roles]
        report.columns = list(dict.fromkeys([*report.columns, columns]))
        report.unused_columns = list(dict.fromkeys(report.unused_columns + unused))
        report.notes += sheet.notes
        for fate, count in sheet.aside.items():
            self.aside[fate] = self.aside.get(fate, 0) + count

    def _replace_numbers(self, table: Sheet, facts: pd.DataFrame) -> None:
        """Names take the place of a tool's numbers. A name with two numbers keeps them too."""
        certain = is_numbered(table)
        for kind, sheet in self.bundle.numberings_of(table).items():
            names, columns = read_numbering(sheet), _ENDS if kind == "entity" else ("relation",)
            used = sorted_ids(*(facts[column][facts["fate"] == "kept"] for column in columns))
            if not certain and is_in(used, names.index).sum() <= is_in(used, names).sum():
                self.bundle.unread.append(sheet.name)
                continue
            if (shared := names.duplicated(False)).any():
                self.report.notes.append(
                    f"{sheet.name} repeats {listing(list(names[shared].unique()), 3)}. "
                    "Each number stays apart, and is written after the name."
                )
                names = names.mask(shared, names + " (" + names.index + ")")
            for column in columns:
                place = indices_in(facts[column], names.index)
                rows.mark(facts, place < 0, "unknown number")
                size = names.str.len().to_numpy()[place[place >= 0]].sum()
                check_limit(table.name, int(size), MAX_BYTES, "bytes")
                facts[column] = names.array.take(place, allow_fill=True, fill_value="")
            self.report.files.append(f"{sheet.name} for what each {kind} number stands for")

    def read_names(self, facts: pd.DataFrame, insisted: list[Sheet]) -> None:
        sheets = [*insisted, *self.bundle.names]
        if not sheets:
            return
        ids = {"entity": sorted_ids(facts["head"], facts["tail"])}
        ids["relation"] = sorted_ids(facts["relation"])
        for number, sheet in enumerate(sheets):
            about = read_names(sheet, ids["entity"].append(ids["relation"]))
            found = {kind: is_in(ids[kind], about["id"]).sum() for kind in ids}
            of_relations = re.search("relation|predicate|edge|rel_", base(sheet.name))
            kind = "relation" if of_relations or not found["entity"] else "entity"
            if found[kind]:
                self.about[kind].append(about[is_in(about["id"], ids[kind])])
                share = f"{found[kind]:,} of {len(ids[kind]):,} {kind} ids"
                self.report.files.append(f"{sheet.name} as {sheet.form}, describing {share}")
            elif number < len(insisted):
                example = listing(list(ids["entity"][ids["entity"] != ""][:3]))
                raise KgcError(f"{sheet.name} has none of the facts' ids, such as {example}.")
            else:
                self.bundle.unread.append(sheet.name)

    def account(self, facts: pd.DataFrame) -> None:
        left = [facts.loc[facts["fate"] != "kept", ["file", "line", "fate"]], *self.skipped]
        out = pd.concat(left).sort_values(["file", "line"], ignore_index=True)
        files = pd.Index([sheet.name for _, sheet in self.bundle.facts]).take(
            out["file"].to_numpy()
        )
        self.report.left_out = out.assign(file=files).rename(columns={"fate": "reason"})
        counts = out["fate"].value_counts(sort=False).to_dict() | self.aside
        counts["kept"] = (facts["fate"] == "kept").sum()
        self.report.counts = {str(fate): int(count) for fate, count in counts.items() if count}
        unread = list(dict.fromkeys(self.bundle.unread))
        self.report.notes += self.bundle.notes + [
            f"Not read: {listing(unread)}." for _ in unread[:1]
        ]
        for texts in (self.report.files, self.report.notes):
            texts[:] = dict.fromkeys(texts)


def _numbered(texts: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Each text's place among the sorted ids, or -1 if it is empty; and those ids."""
    places, ids = pd.factorize(texts, sort=True)
    empty = int(ids[0] == "")
    return places - empty, pd.Index(ids[empty:])


def assemble(name: str, bundle: Bundle, names: list[Sheet], reading: ImportOptions) -> Imported:
    work = _Assembly(bundle, reading)
    report, notes = work.report, work.report.notes
    report.source = series([sheet.name for _, sheet in bundle.facts[:3]], len(bundle.facts))
    frames = [work.read(number, *entry) for number, entry in enumerate(bundle.facts)]
    facts = pd.concat(frames, ignore_index=True)
    check_limit("The graph", len(facts), MAX_ROWS, "rows")
    work.read_names(facts, names)
    about = {kind: pd.concat(tables, ignore_index=True) for kind, tables in work.about.items()}
    whole = facts["fate"] == "kept"
    if not whole.all():
        facts.loc[~whole, COLUMNS] = ""
    about["entity"] = identity.keep_types_apart(facts, about["entity"], reading.merge_types, notes)

    ends, entities = _numbered(pd.concat([facts["head"], facts["tail"]]))
    middle, relations = _numbered(facts["relation"])
    triples = np.stack([ends[: len(facts)], middle, ends[len(facts) :]], 1)
    kept = held_out.drop_repeats(facts, triples) if whole.any() else np.zeros(0, int)
    work.account(facts)
    lost = {fate: report.counts[fate] for fate in LOSSES if fate in report.counts}
    if sum(lost.values()) > whole.sum() or not whole.any():
        worst = max(lost or report.counts, key=report.counts.__getitem__)
        raise KgcError(
            f"Most rows give no fact, so the file is probably misread: {report.counts[worst]:,} "
            f"are {worst} ({report.lines_of(worst, 3)}). {' '.join(report.columns)}"
        )

    splits = facts["split"].to_numpy()[kept]
    if (splits > 0).any() or "also in train" in report.counts:
        report.split = held_out.given_split(triples[kept], splits)
    else:
        splits, report.split = held_out.own_split(triples[kept], reading.seed)
    notes += identity.look_alikes(entities, "entity") + identity.look_alikes(relations, "relation")
    notes += identity.placeholders(entities, triples[kept])
    if not reading.merge_types:
        identity.check_one_name_each(about["entity"], entities)
    train, valid, test = (
        facts[COLUMNS].take(np.sort(kept[splits == split])).reset_index(drop=True)
        for split in range(3)
    )
    descriptions = about["entity"].reindex(columns=["id", "description"], fill_value="").fillna("")
    data = Dataset(
        name,
        train,
        valid,
        test,
        identity.first_of(about["entity"], "name", entities, notes),
        identity.first_of(about["relation"], "name", relations, notes),
        identity.first_of(about["entity"], "type", entities, notes),
        str(report),
        identity.first_of(descriptions, "description", entities, notes),
    )
    return Imported(without_held_out_types(data), report, work.top, work.places)
