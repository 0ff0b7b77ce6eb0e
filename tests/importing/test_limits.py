"""Small files that stand for a great deal are refused for their size, before they take it."""

from io import BytesIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import kgc_core as kgc
from kgc_core.importing import assemble, formats, frames, rdf, sheet
from kgc_core.importing.parquet_size import decoded_sizes
from kgc_core.importing.sources import Upload
from kgc_core.results.tables import to_xlsx, to_zip
from tests.importing.reading import read

LONG, ROWS = "x" * 10_000, 2000


@pytest.fixture(autouse=True)
def _limit_of_2_mb(monkeypatch):
    for module in (assemble, frames, rdf, sheet):
        monkeypatch.setattr(module, "MAX_BYTES", 2 * 10**6, raising=False)


def parquet(values, **options):
    table = pa.table({"head": values})
    pq.write_table(table, content := BytesIO(), compression="zstd", **options)
    return content.getvalue()


BOMBS = {
    "dictionary": lambda: parquet([LONG] * ROWS, store_schema=False),
    "categories": lambda: parquet(pa.array([LONG] * ROWS).dictionary_encode()),
    "prefixes": lambda: parquet(
        [LONG] * ROWS, use_dictionary=False, column_encoding="DELTA_BYTE_ARRAY"
    ),
    "fixed length": lambda: parquet(pa.array([LONG.encode()] * ROWS, pa.binary(len(LONG)))),
    "list of texts": lambda: parquet([[LONG] * ROWS]),
    "list of numbers": lambda: parquet([np.zeros(10**6, np.int64)]),
    "struct": lambda: parquet([{"id": 1, "text": LONG}] * ROWS),
    "map": lambda: parquet(pa.array([[("key", LONG)]] * ROWS, pa.map_(pa.utf8(), pa.utf8()))),
}


@pytest.mark.parametrize("kind", BOMBS)
def test_parquet_is_measured_before_it_is_decoded(kind, monkeypatch):
    content = BOMBS[kind]()
    monkeypatch.setattr(frames, "_arrow_texts", lambda values: pytest.fail("it was decoded"))
    with pytest.raises(kgc.KgcError, match="too large: the limit is 2 MB"):
        read(content)
    run = to_zip({"run/run.json": lambda: b"{}", "dataset/train.parquet": lambda: content})
    with pytest.raises(kgc.KgcError, match=r"train\.parquet in run\.zip is too large"):
        kgc.open_run(Upload("run.zip", run))


@pytest.mark.parametrize("nested", [False, True])
def test_an_ordinary_file_is_measured_at_about_its_size(nested):
    texts = [f"{n:0100}" if n % 10 else None for n in range(9000)]
    values = [[text] for text in texts] if nested else texts
    content = parquet(values, dictionary_pagesize_limit=10**5, row_group_size=4000)
    size = sum(decoded_sizes(content, pq.read_metadata(BytesIO(content))))
    assert size == 8100 * 100 + (32 * 9000 if nested else 0)


def test_a_text_that_a_workbook_rdf_or_a_numbering_repeats_counts_each_time():
    workbook = to_xlsx(pd.DataFrame({"head": [LONG] * 300, "relation": "r", "tail": "b"}))
    turtle = f"@prefix p: <{LONG}> .\n" + "p:a <r> <b> .\n" * 300
    numbered = {
        "entity2id.txt": f"2\n{LONG}\t0\nb\t1\n".encode,
        "relation2id.txt": "1\nr\t0\n".encode,
        "train2id.txt": ("300\n" + "0 1 0\n" * 300).encode,
    }
    for content in (workbook, turtle.encode(), to_zip(numbered)):
        with pytest.raises(kgc.KgcError, match="too large: the limit is 2 MB"):
            read(content)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("ends", [["\r"], ["\n"], ["\r\n"], ["\r", "\n"]])
def test_rows_are_counted_before_they_are_read_whatever_their_ends(ends, encoding, monkeypatch):
    def content(rows):
        return "".join(f"a,r,b{ends[row % len(ends)]}" for row in range(rows)).encode(encoding)

    monkeypatch.setattr(formats, "MAX_ROWS", 10)
    assert read(content(10), header=False).report.counts == {"kept": 1, "duplicate": 9}
    with pytest.raises(kgc.KgcError, match="the limit is 10 rows"):
        read(content(11), header=False)
