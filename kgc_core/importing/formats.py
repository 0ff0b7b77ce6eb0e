"""Which reader a file needs. Its content decides, never its extension.

rdflib, openpyxl and chardet are slow to load, so each is imported when a file needs it.
"""

import codecs
import re
from collections.abc import Iterator
from io import BytesIO, TextIOWrapper
from itertools import islice
from pathlib import PurePosixPath

from kgc_core.errors import KgcError
from kgc_core.importing.delimited import read_delimited
from kgc_core.importing.frames import read_parquet
from kgc_core.importing.parts import Part, is_archive, is_zip
from kgc_core.importing.reading import (
    MAX_RDF_BYTES,
    MAX_ROWS,
    ImportOptions,
    Unclear,
    check_limit,
    count_lines,
)
from kgc_core.importing.sheet import Sheet

_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"]
_RDF_START = re.compile(
    r"\s*(@prefix\s|@base\s|(?i:prefix\s+\S*:|base)\s*<"
    r"|(<[^<>\s]*>|_:\S+)\s*(<[^<>\s]*>|a\s)\s*[<\"_\[].*[.;,]\s*(#.*)?$)"
)
_OTHER_TEXT = {
    "JSON": r'\s*(\{\s*("[^"]*"\s*:|$)|\[\s*(\{|\[\s*"|$))',
    "XML or HTML": r"(?i)\s*<(\?xml|!doctype|html[\s>]|rdf:RDF|graphml|table[\s>])",
}
_SAVE_AS = "save the facts as CSV, xlsx, Parquet, N-Triples or Turtle"


def _encoding(name: str, content: bytes, given: str | None) -> str:
    if not given:
        import chardet  # noqa: PLC0415

        given = chardet.detect(
            content, max_bytes=len(content), include_encodings=_ENCODINGS, prefer_superset=False
        )["encoding"]
    if not given:
        why = f"{name} is not text in UTF-8, UTF-16 or Windows-1252, nor any other known format."
        raise Unclear(why, f"Name its encoding with --encoding, or {_SAVE_AS}.", "encoding")
    try:
        TextIOWrapper(BytesIO(), given)
    except (LookupError, ValueError):
        raise KgcError(f"There is no encoding called {given!r}; try utf-8 or cp1252.") from None
    return codecs.lookup(given).name


def _read_text(part: Part, content: bytes, reading: ImportOptions) -> Sheet:
    name = part.name
    encoding = _encoding(name, content, reading.encoding)
    codec = "utf-8-sig" if encoding == "utf-8" else encoding
    shown = encoding.removesuffix("-sig")

    def lines() -> Iterator[str]:
        return TextIOWrapper(BytesIO(content), codec, newline="")

    def utf8() -> bytes:
        return content if shown in ("ascii", "utf-8") else content.decode(codec).encode()

    try:
        check_limit(name, count_lines(utf8()), MAX_ROWS, "rows")
        first = next((x for x in islice(lines(), 500) if x.strip()[:1] not in ("", "#")), "")[:9999]
        path = PurePosixPath(name)
        if _RDF_START.match(first) or (".ttl" in path.suffixes and first.startswith(("<", "["))):
            check_limit(name, len(content), MAX_RDF_BYTES, "bytes")
            from kgc_core.importing.rdf import read_rdf  # noqa: PLC0415

            return read_rdf(
                name,
                TextIOWrapper(BytesIO(content), codec).read(),
                shown,
                path.name.split(".")[0] + "-",
            )
        for form, start in _OTHER_TEXT.items():
            if re.match(start, first):
                raise KgcError(f"{name} is {form}, which is not read: {_SAVE_AS}.")
        return read_delimited(name, utf8, lines, shown, reading)
    except UnicodeError as error:
        why = f"{name} is not {shown} text throughout."
        raise Unclear(why, "Name its encoding with --encoding.", "encoding") from error


def read_sheets(part: Part, reading: ImportOptions) -> list[Sheet]:
    content = part.read()
    if not content:
        return []
    if is_archive(content):
        raise KgcError(f"{part.name} is an archive within a folder or archive: give it by itself.")
    if is_zip(content):
        from kgc_core.importing.workbook import read_workbook  # noqa: PLC0415

        return read_workbook(part.name, content)
    if content.startswith(b"PAR1") and b"\x00" in content[:4096]:
        return [read_parquet(part.name, content)]
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise KgcError(f"{part.name} is an old xls workbook, or has a password: {_SAVE_AS}.")
    return [_read_text(part, content, reading)]
