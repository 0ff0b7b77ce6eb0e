"""A random graph, written by a library in each format, must come back as it was."""

import bz2
import csv
import gzip
import lzma
import tarfile
import unicodedata
from io import BytesIO
from unittest import mock
from urllib.parse import quote

import networkx as nx
import pandas as pd
import pytest
import rdflib
from hypothesis import given, settings
from hypothesis import strategies as st

import kgc_core as kgc
from kgc_core.data.dataset import COLUMNS
from kgc_core.importing import delimited
from kgc_core.importing.formats import read_sheets
from kgc_core.importing.parts import Part
from kgc_core.importing.reading import ImportOptions
from kgc_core.importing.regular import read_regular
from kgc_core.results.tables import to_xlsx, to_zip
from tests.importing.reading import facts_of, lines, read

TRAPS = [
    "007",
    "7",
    "NA",
    "nan",
    "null",
    "1.10",
    "1e3",
    "TRUE",
    "=1+1",
    "a, b",
    'a "b"',
    '"',
    "x;y",
]
names = st.sampled_from(TRAPS) | st.text("abZ09 ,;|\"'\\#<é€ł中😀_-", min_size=1, max_size=6).map(
    lambda text: unicodedata.normalize("NFC", text.strip())
).filter(lambda text: text and not text.startswith("# "))
graphs = st.sets(st.tuples(names, names, names), min_size=1, max_size=12).map(sorted)


def frame(facts):
    return pd.DataFrame(facts, columns=COLUMNS)


def text(facts, **options):
    return frame(facts).to_csv(index=False, **options).encode()


def tar(content):
    with tarfile.open(fileobj=(packed := BytesIO()), mode="w:gz") as archive:
        member = tarfile.TarInfo("graph/facts.csv")
        member.size = len(content)
        archive.addfile(member, BytesIO(content))
    return packed.getvalue()


WRITERS = {
    "csv": text,
    "tsv": lambda facts: text(facts, sep="\t"),
    "semicolons": lambda facts: text(facts, sep=";", lineterminator="\r\n"),
    "all quoted": lambda facts: text(facts, sep="|", quoting=csv.QUOTE_ALL),
    "utf-16": lambda facts: text(facts, sep="\t").decode().encode("utf-16"),
    "gzip": lambda facts: gzip.compress(text(facts)),
    "bzip2": lambda facts: bz2.compress(text(facts)),
    "xz": lambda facts: lzma.compress(text(facts)),
    "zip": lambda facts: to_zip({"graph/facts.csv": lambda: text(facts)}),
    "tar": lambda facts: tar(text(facts)),
    "xlsx": lambda facts: to_xlsx(frame(facts)),
    "parquet": lambda facts: frame(facts).to_parquet(),
}


@pytest.mark.parametrize("form", WRITERS)
@settings(max_examples=12)
@given(graphs)
def test_tables(form, facts):
    assert facts_of(read(WRITERS[form](facts))) == facts


@pytest.mark.parametrize("form", ["nt", "turtle"])
@settings(max_examples=12)
@given(graphs)
def test_rdf(form, facts):
    iris = [tuple(f"http://example.org/x{quote(part)}" for part in fact) for fact in facts]
    graph = rdflib.Graph()
    for fact in iris:
        graph.add(tuple(map(rdflib.URIRef, fact)))
    assert facts_of(read(graph.serialize(format=form))) == sorted(iris)


@settings(max_examples=12)
@given(graphs)
def test_openke(facts):
    words = sorted({part for fact in facts for part in fact})
    numbers = pd.Series(range(5, 5 + len(words)), words)
    numbering = f"{len(words)}\n" + numbers.to_csv(sep="\t", header=False)
    rows = lines("{h} {t} {r}", str(len(facts)), [numbers[list(fact)] for fact in facts])
    files = {"entity2id.txt": numbering, "relation2id.txt": numbering, "train2id.txt": rows}
    assert facts_of(read(files)) == facts


@settings(max_examples=12)
@given(graphs)
def test_python_objects(facts):
    graph = nx.MultiDiGraph([(h, t, {"relation": r}) for h, r, t in facts])
    assert (
        facts_of(kgc.preview_import(graph)) == facts_of(kgc.preview_import(frame(facts))) == facts
    )


@given(st.text('ab1 ,;\t"\n\r#', max_size=40) | st.binary(max_size=40))
def test_any_file_gives_a_full_account_or_a_plain_error(content):
    try:
        found = read(content)
    except kgc.KgcError:
        return
    assert found.report.counts["kept"] == len(found.data.facts)
    assert sum(found.report.counts.values()) == len(found.data.facts) + len(found.report.left_out)


cells = st.sampled_from(
    ["a", "é b", " c ", "", '"d,e"', '"f""g"', '""', 'h"', '"i', ' "j"', '"k\nl"']
)
rows = st.lists(cells, min_size=3, max_size=3).map(",".join) | st.sampled_from(
    ["", "m,n", "o,p,q,r", " "]
)


@settings(max_examples=300)
@given(st.lists(rows, max_size=3), st.sampled_from(["\n", "\r\n", "\r"]), st.booleans())
def test_the_fast_path_gives_the_cells_of_the_plain_one(some, end, quotes):
    content = end.join(['"x",y,z', *some, ""]).encode("utf-8-sig")
    part, reading = Part("f", lambda: content), ImportOptions(delimiter=",", quotes=quotes)
    fast = read_sheets(part, reading)[0].cells
    with mock.patch.object(delimited, "read_regular", return_value=None):
        plain = read_sheets(part, reading)[0].cells
    assert fast.to_dict("index") == plain.to_dict("index")
    assert read_regular("f", b'"x",y,z\nshort\n', ",", quotes, 3) is not None
