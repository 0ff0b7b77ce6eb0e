"""The app with a further dataset, `markup`, whose names look like Markdown, HTML and formulas."""

import sys

import pandas as pd

from kgc_core.cli import main
from kgc_core.data.catalogue import SOURCES, Source
from kgc_core.data.dataset import COLUMNS, Dataset

IMAGE = "![x](/fetched-by-a-name)"
NAMES = [
    *("_member_of_", "A$AP and Ke$ha", "**bold**", "<b>x</b> &amp; y", "=1+1", ":smile:"),
    *("[a](b)", "@SUM(A1)", ":material/home:", "a -> b", "007", IMAGE),
]
RELATIONS = ["_hypernym_", "<i>$x$</i>", "<img src=/fetched-by-a-name>"]


def read():
    """Return the dataset, with one fact for each pair of names."""
    facts = [
        (head, RELATIONS[(i + j) % 3], tail)
        for i, head in enumerate(NAMES)
        for j, tail in enumerate(NAMES)
        if i < j
    ]
    table = pd.DataFrame(facts, columns=COLUMNS)
    train = table[table.index % 6 > 1]
    return Dataset(
        "markup", train, table[::6], table[1::6], entity_types=dict.fromkeys(NAMES, "<b>t</b>")
    )


SOURCE = Source("Awkward names.", "Made for the tests.", read)

if __name__ == "__main__":
    SOURCES["markup"] = SOURCE
    main(["app", *sys.argv[1:]])
