"""N-Triples and Turtle. Statements between two resources are facts; labels become names."""

import logging
from collections import Counter
from typing import Any

import pandas as pd
import rdflib
from rdflib.namespace import FOAF, RDF, RDFS, SDO, SKOS

from kgc_core.data.dataset import COLUMNS
from kgc_core.data.rdf_types import local_name
from kgc_core.errors import KgcError
from kgc_core.importing.reading import MAX_BYTES, check_limit
from kgc_core.importing.sheet import ABOUT, Sheet, grid

_BASE = "http://relative.invalid/"
_LABELS = [RDFS.label, SKOS.prefLabel, SDO.name, rdflib.URIRef("http://schema.org/name"), FOAF.name]


class _Collector(rdflib.Graph):
    """Takes statements in the file's order, so that blank nodes get the same ids every time."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self._name, self._size = name, 0
        self.facts: list[list[str]] = []
        self.labels: dict[str, tuple[bool, int, str]] = {}
        self.types: dict[str, str] = {}
        self.counts: Counter[str] = Counter()
        self._blanks: dict[rdflib.BNode, str] = {}
        self.scope = ""

    def _id(self, term: Any) -> str:
        if isinstance(term, rdflib.BNode):
            return self._blanks.setdefault(term, f"_:{self.scope}b{len(self._blanks) + 1}")
        return str(term).removeprefix(_BASE)

    def add(self, triple: Any) -> "_Collector":
        subject, predicate, value = triple
        self._size += sum(map(len, triple))  # a long prefix is written only once
        check_limit(self._name, self._size, MAX_BYTES, "bytes")
        head = self._id(subject)
        if isinstance(value, rdflib.Literal):
            self.counts["literal"] += 1
            if predicate in _LABELS:
                foreign = not (value.language or "en").startswith("en")
                label = (foreign, _LABELS.index(predicate), str(value))
                self.labels[head] = min(self.labels.get(head, label), label)
        else:
            self.facts.append([head, self._id(predicate), self._id(value)])
            if predicate == RDF.type:
                kind = local_name(self._id(value))
                self.types[head] = min(self.types.get(head, kind), kind)
        return self


def read_rdf(name: str, text: str, encoding: str, scope: str) -> Sheet:
    """`scope` keeps the blank nodes of different files apart."""
    logging.getLogger("rdflib").setLevel(logging.ERROR)
    found = _Collector(name)
    found.scope = scope
    try:
        found.parse(data=text + "\n", format="turtle", publicID=_BASE)
        cells = grid(name, enumerate(found.facts, 1))
    except (KgcError, MemoryError):
        raise
    except Exception as error:  # the parser also fails with AssertionError and IndexError
        line = getattr(error, "lines", None)
        where = "" if line is None else f" near line {min(line, text.count(chr(10))) + 1}"
        raise KgcError(f"{name} is not valid Turtle or N-Triples{where}.") from error
    rows = [
        (iri, found.labels.get(iri, (0, 0, local_name(iri)))[2], found.types.get(iri, ""))
        for iri in dict.fromkeys(term for fact in found.facts for term in fact)
    ]
    about = pd.DataFrame(rows, columns=ABOUT, dtype="str")
    notes = ["Labels (rdfs:label and the like) are used as names."] * bool(found.labels)
    return Sheet(name, f"RDF, {encoding}", cells, COLUMNS, about, dict(found.counts), notes)
