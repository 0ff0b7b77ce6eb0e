import csv
import io

import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from kgc_core.results.tables import to_csv


def read_back(table):
    return list(csv.reader(io.StringIO(to_csv(table), newline="")))


def test_formulas_are_escaped_and_numbers_are_not():
    names = ["=1+1", "@SUM(A1)", "+1", "-x", " =1", "\t1", "a=b", "007"]
    table = pd.DataFrame({"=name": names, "kind": pd.Categorical(names), "score": -1.5})
    escaped = ["'=1+1", "'@SUM(A1)", "'+1", "'-x", "' =1", "'\t1", "a=b", "007"]
    assert read_back(table) == [["'=name", "kind", "score"], *([e, e, "-1.5"] for e in escaped)]


@given(st.text("=+-@ \t\r\n,;\"'a1é", min_size=1))
def test_any_name_comes_back_in_one_cell_that_is_no_formula(name):
    _, (cell, _) = read_back(pd.DataFrame({"name": [name], "n": 1}))
    assert cell in (name, f"'{name}")
    assert cell.lstrip()[:1] not in tuple("=+-@")
