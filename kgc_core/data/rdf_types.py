"""Entity types from rdf:type facts, of which only those in train may be used."""

import re
from dataclasses import replace
from urllib.parse import unquote

import pandas as pd

from kgc_core.data.dataset import Dataset

RDF_TYPE = "http://www.w3.org/1999/02/22-rdf-syntax-ns#type"


def local_name(iri: str) -> str:
    """Return the last part of an IRI."""
    return unquote(re.split("[/#]", iri.rstrip("/#"))[-1]) or iri


def _stated_types(facts: pd.DataFrame) -> list[tuple[str, str]]:
    """Return the entity and the type of each rdf:type fact."""
    typing = facts[facts["relation"] == RDF_TYPE]
    return list(zip(typing["head"], map(local_name, typing["tail"]), strict=True))


def without_held_out_types(data: Dataset) -> Dataset:
    """Return the dataset without the types that valid or test facts state.

    Such a type would give that fact away. Its entity gets its first type in train, or none.
    """
    held_out = _stated_types(data.valid) + _stated_types(data.test)
    leaked = {entity for entity, kind in held_out if data.entity_types.get(entity) == kind}
    if not leaked:
        return data
    types = {entity: kind for entity, kind in data.entity_types.items() if entity not in leaked}
    for entity, kind in sorted(_stated_types(data.train)):
        if entity in leaked:
            types.setdefault(entity, kind)
    return replace(data, entity_types=types)
