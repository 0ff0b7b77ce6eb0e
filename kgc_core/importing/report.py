"""The account of an import: how each file was read, and what became of every row."""

from dataclasses import dataclass, field

import pandas as pd

from kgc_core.importing.reading import series
from kgc_core.words import counted

# What a row can be if it is not kept: the word for one, for several, and what that means.
FATES = {
    "duplicate": ("duplicates", "the same fact as an earlier row"),
    "incomplete": ("incomplete", "no head, no relation or no tail"),
    "too long": ("too long", "more cells than columns; a name may lack its quotes"),
    "too light": ("too light", "a weight below the least allowed, or none"),
    "unknown split": ("unknown splits", "neither train, valid nor test"),
    "unknown number": ("unknown numbers", "the numbering has no name for it"),
    "also in train": ("also in train", "never counted as a valid or test fact"),
    "also in valid": ("also in valid", "never counted as a test fact"),
    "node": ("nodes", "used for names and types"),
    "literal": ("literals", "values such as text or dates are not facts"),
    "header": ("headers", ""),
    "title": ("titles", "above the header"),
    "comment": ("comments", ""),
    "blank": ("blank", ""),
}
LOSSES = ("incomplete", "too long", "unknown split", "unknown number")


@dataclass
class Report:
    """`left_out` has the file, line and reason of each row that gave no new fact.

    `counts` has "kept" and each reason; they add up to the rows read.
    """

    source: str = ""
    files: list[str] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    unused_columns: list[str] = field(default_factory=list)
    counts: dict[str, int] = field(default_factory=dict)
    left_out: pd.DataFrame = field(default_factory=pd.DataFrame)
    split: str = ""
    notes: list[str] = field(default_factory=list)

    def lines_of(self, reason: str, most: int = 10) -> str:
        """ "lines 10 and 11", with the file if there are several."""
        rows = self.left_out[self.left_out["reason"] == reason]
        places = []
        for file, lines in rows.groupby("file", sort=False, observed=True)["line"]:
            numbers = series([str(line) for line in lines.iloc[:most]], len(lines))
            of_file = f" of {file}" * (len(self.files) > 1)
            places.append(f"line{'s' * (len(lines) > 1)} {numbers}{of_file}")
        return "; ".join(places)

    def account(self) -> pd.DataFrame:
        """A row for each thing that became of rows."""
        rows = [
            (fate, count, FATES.get(fate, ("", ""))[1], self.lines_of(fate))
            for fate, count in self.counts.items()
        ]
        return pd.DataFrame(rows, columns=["outcome", "rows", "meaning", "where"])

    def __str__(self) -> str:
        total = counted(sum(self.counts.values()), "row")
        lines = [*(f"Read {file}." for file in self.files), *self.columns, f"Of {total}:"]
        for fate, count, meaning, where in self.account().itertuples(index=False):
            said = counted(count, fate, FATES.get(fate, (fate,))[0])
            lines.append(f"  {said}{f' ({meaning})' * bool(meaning)}{f': {where}' * bool(where)}")
        unused = [f'Column "{column}" is not used.' for column in self.unused_columns]
        return "\n".join([*lines, *unused, self.split, *self.notes])
