import json
import re

import pytest

import kgc_core as kgc
from tests.importing.reading import SAMPLES, facts_of

EXPECTED = json.loads((SAMPLES / "expected.json").read_bytes())
SAYS = {
    "excel-semicolon-cp1252.csv": "semicolon-separated text, cp1252",
    "excel-unicode-text.txt": "tab-separated text, utf-16",
    "neo4j-import.csv": 'Column "since" is not used',
    "weights.tsv": 'Column "weight" is not used',
    "duplicates-and-gaps.tsv": "2 duplicates .*: lines 8 and 9\n  2 incomplete .*: lines 10 and 11",
    "dots-and-literals.nt": "2 literals",
    "too-sparse-to-split.tsv": "Nothing can be held out: .*only one of some entity",
    "two-columns.csv": "no relation column.*--relation NAME",
    "unknown-wide-header.csv": '"batch", "alpha", "beta", "gamma" and "delta".*--columns',
}


@pytest.mark.parametrize("name", EXPECTED)
def test_each_sample_gives_its_facts_or_its_refusal(name, home):
    if "refused" in EXPECTED[name]:
        with pytest.raises(kgc.KgcError, match=SAYS[name]):
            kgc.import_dataset(SAMPLES / name, "own")
        assert not home.exists()
        return
    kgc.import_dataset(SAMPLES / name, "own")
    data = kgc.load_dataset("own")
    assert facts_of(data) == list(map(tuple, EXPECTED[name]["facts"]))
    assert re.search(SAYS.get(name, f"{len(data.facts)} kept"), data.report)


@pytest.mark.parametrize("columns", ["alpha,delta,gamma", "ALPHA, 5, gamma", ("alpha", 5, 4)])
def test_the_advice_for_a_wide_file_works(columns):
    found = kgc.preview_import(SAMPLES / "unknown-wide-header.csv", columns=columns)
    assert facts_of(found) == list(map(tuple, EXPECTED["clean.tsv"]["facts"]))
    assert found.report.unused_columns == ["batch", "beta"]


def test_the_advice_for_two_columns_works():
    found = kgc.preview_import(SAMPLES / "two-columns.csv", relation="near")
    assert facts_of(found) == sorted((h, "near", t) for h, _, t in EXPECTED["clean.tsv"]["facts"])


def test_a_label_becomes_the_name_and_a_dot_cuts_nothing():
    data = kgc.preview_import(SAMPLES / "dots-and-literals.nt").data
    names = data.entity_names
    assert names["http://example.org/v1.2/c"].startswith("Dr. ")
    assert names["http://example.org/v1.2/d.e"] == "d.e"
