"""The column names that people and their tools use, and the role that each one stands for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

# Names of the two ends, the most telling first: beside subject and object, "source" is provenance.
_ENDS = [
    (":start", ":end"),
    ("head", "tail"),
    ("subje[ck]t|sujeto?|subj|sub", "obje[ck]t|objeto?|obj"),
    ("source|src", "target|destination|dest|dst|tgt"),
    ("from", "to"),
    ("entity1|node1|e1|entitya|nodea", "entity2|node2|e2|entityb|nodeb"),
    ("start", "end"),
    ("item", "value"),
    ("h", "t"),
    ("s", "o"),
    ("x(?=.)", "y(?=.)"),  # as in x_id; alone they are likelier entities
]
_RELATION_ABROAD = "beziehung|pr[äé]dikat|prédicat|relaci[óo]n|relação|relazione|relatie|关系|関係"
_RELATIONS = [
    ":type",
    "(relation|relationship|predicate|metaedge)s?|" + _RELATION_ABROAD,
    "(relation|relationship|predicate|rel|edge|link)(id|type)",
    "(relation|relationship|predicate|rel|edge|link)(name|label)|displayrelation",
    "rel|pred|typer|interaction|verb|r|p",
    "type|label|edge|link|property|prop|kind",
]
_RELATION_NAME = "(relation|relationship|predicate|rel|prop|property)(name|label)"
_WEIGHT = (
    "weight|.*score|confidence|conf|probability|count|strength|rating"
    "|label|truth|true|istrue|correct|(is)?negated"
)
_NODE = {
    "id": [
        ":id",
        "(node|entity)index",
        "(node|entity|relation)?id|identifier",
        "index|key|code|uri|iri",
    ],
    "name": ["(node|entity|relation|display)?name", "label|title|text"],
    "type": [":labels?", "(node|entity)?(type|kind|category|class)|labels|group"],
}
USUAL_TITLES = ("head", "relation", "tail", "subject", "predicate", "object", "source", "target")
TRUTH = {
    **dict.fromkeys(["1", "true", "yes", "y", "positive", "pos", "wahr", "ja", "vrai"], "1"),
    **dict.fromkeys(["0", "false", "no", "n", "negative", "neg", "falsch", "nein", "faux"], "0"),
    "-1": "-1",
}
SPLIT_WORDS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["valid", "validation", "val", "dev", "eval"], "valid"),
    **dict.fromkeys(["test", "testing"], "test"),
}


@dataclass
class Roles:
    """Column places, from 0. Several `relations` are equally likely ones."""

    ends: tuple[int, int] | None = None
    relations: tuple[int, ...] = ()
    names: tuple[int | None, int | None] = (None, None)
    types: tuple[int | None, int | None] = (None, None)
    relation_name: int | None = None
    weights: tuple[int, ...] = ()
    split: int | None = None


def key(name: str) -> str:
    """ "Head ID" and "head_id" give "headid". Neo4j's own columns keep a colon."""
    neo4j = re.fullmatch(r"[^:]*:(START|END)_ID(\(.*\))?|[^:]*:(TYPE|ID|LABEL)(\(.*\))?", name)
    if neo4j or name in ("_start", "_end", "_type", "_id", "_labels"):
        return ":" + (neo4j[1] or neo4j[3] if neo4j else name[1:]).lower()
    return re.sub(r"[\W_]", "", name.casefold())


def id_columns(header: Sequence[str]) -> list[int]:
    """Every column of a table about entities that could hold their ids, the likeliest first."""
    keys = [key(name) for name in header]
    return [place for pattern in _NODE["id"] for place in _places(keys, pattern)]


def id_space(name: str) -> str:
    """Person, for Neo4j's :START_ID(Person)."""
    found = re.search(r"ID\((.*)\)$", name)
    return found[1] if found else ""


def _places(keys: Sequence[str], pattern: str) -> tuple[int, ...]:
    return tuple(place for place, key in enumerate(keys) if re.fullmatch(pattern, key))


def _first(keys: Sequence[str], *patterns: str) -> int | None:
    return next((place for pattern in patterns for place in _places(keys, pattern)), None)


def _end(keys: Sequence[str], words: str) -> tuple[int | None, int | None, int | None]:
    """The id, name and type columns of one end."""
    stem = f"({words})(entity|node)?"
    names = (f"{stem}name", f"{stem}(label|text)", stem)
    index = [] if _places(keys, stem) else [f"{stem}(index|idx)"]  # else a place in a sentence
    identifier = _first(keys, *index, f"{stem}(id|uri|iri)", stem, *names)
    rest = ["" if place == identifier else key for place, key in enumerate(keys)]
    return identifier, _first(rest, *names), _first(keys, f"{stem}(type|kind|category|class)")


def fact_roles(header: Sequence[str], not_relations: Sequence[int] = ()) -> Roles:
    keys = [key(name) for name in header]
    roles = Roles()
    for head_words, tail_words in _ENDS:
        head, head_name, head_type = _end(keys, head_words)
        tail, tail_name, tail_type = _end(keys, tail_words)
        if head is not None and tail is not None:
            roles.ends, roles.names = (head, tail), (head_name, tail_name)
            roles.types = head_type, tail_type
            break
    able = ["" if place in not_relations else key for place, key in enumerate(keys)]
    roles.relations = next(filter(None, (_places(able, words) for words in _RELATIONS)), ())
    rest = ["" if place in roles.relations else key for place, key in enumerate(keys)]
    by_id = any(keys[place].endswith("id") for place in roles.relations)
    if roles.relations and not by_id:
        named = keys[roles.relations[0]]
        if (identifier := _first(rest, f"{named}id")) is not None:
            roles.relations, roles.relation_name = (identifier,), roles.relations[0]
    if roles.relation_name is None:
        roles.relation_name = _first(rest, _RELATION_NAME)
    roles.weights = _places(rest, _WEIGHT)
    return roles


def node_roles(header: Sequence[str]) -> dict[str, int]:
    """The id, name and type columns of a table about entities; empty if it is no such table."""
    keys = [key(name) for name in header]
    if len(keys) > 2 and _places(keys, _RELATIONS[1]):
        return {}
    places = {role: _first(keys, *patterns) for role, patterns in _NODE.items()}
    if places["id"] is None:
        places["id"] = _first(keys, "entity|node", *_NODE["name"])
    found = {role: place for role, place in places.items() if place is not None}
    return found if "id" in found and len(set(found.values())) > 1 else {}


def is_header(row: Sequence[str]) -> bool:
    """Whether the cells name both ends of a fact."""
    return fact_roles(row).ends is not None


def hints_at_header(row: Sequence[str]) -> bool:
    """Whether some cell is a usual column name, or they are numbered, like V1, V2, V3."""
    keys = [key(name) for name in row if name]
    usual = "|".join(
        [*_RELATIONS[:4], "typer|id|name|notes?|comments?|weight|subject|object|source|target"]
    )
    stems = {re.sub(r"\d+$", "", key) for key in keys}
    numbers = "".join(re.sub(r"\D", "", key) for key in keys)
    numbered = stems <= {"", "v", "x", "c", "f", "col", "column", "field"} and len(stems) == 1
    return bool(_places(keys, usual)) or (numbered and len(keys) > 1 and numbers in "0123456789")
