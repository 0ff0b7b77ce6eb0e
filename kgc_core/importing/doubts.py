"""Signs in the cells that the columns do not mean what their names or places suggest."""

import re

import pandas as pd

from kgc_core.importing.headers import Roles, key, node_roles
from kgc_core.importing.reading import ImportOptions, Unclear, listing
from kgc_core.importing.sheet import is_numeric


def _order(name: str, rows: pd.DataFrame, places: list[int]) -> None:
    """Relations are few, and are not entities."""
    first, middle, last = (set(rows[place]) - {""} for place in places)
    plain = ",".join(str(place + 1) for place in places)
    ends_in_a_measure = is_numeric(rows[places[2]]) and not last & first
    if ends_in_a_measure and (middle & first or len(middle) > max(10, len(first) / 2)):
        why = f"{name} looks like two entities and a weight or a time, with no relation."
        how = f"If so, name one with --relation NAME; if not, give --columns {plain}."
        raise Unclear(why, how, "relation")
    for end, other, order in ((last, first, (0, 2, 1)), (first, last, (1, 0, 2))):
        far_fewer = len(middle) >= 2 * len(end) + 2
        if far_fewer or (len(end) <= len(middle) and middle & other and not end & other):
            likely = ",".join(str(places[i] + 1) for i in order)
            why = (
                f"Nothing names the columns of {name}, and column {places[order[1]] + 1} looks "
                f"more like the relation than column {places[1] + 1} does."
            )
            how = f"Give head, relation and tail: --columns {likely}, or else --columns {plain}."
            raise Unclear(why, how, "columns")


def _other_ends(name: str, titles: list[str], rows: pd.DataFrame, roles: Roles) -> None:
    """In person, relation, firm, from, to, the last two are dates."""
    assert roles.ends
    before, after = roles.relations[0] - 1, roles.relations[0] + 1
    taken = {*roles.ends, *roles.names, *roles.types, *roles.weights, roles.split}
    if before < 0 or before in taken or after in (roles.ends[0], len(titles), roles.relation_name):
        return
    a_figure = is_numeric(rows[before]) and not is_numeric(rows[roles.ends[0]])
    if a_figure or re.fullmatch(r"\d*|id|index|no", key(titles[before])):
        return
    why = (
        f"The ends of the facts in {name} could be {listing([titles[p] for p in roles.ends])}, "
        f"or the columns beside the relation, {listing([titles[before], titles[after]])}."
    )
    raise Unclear(why, "Choose with --columns HEAD,RELATION,TAIL.", "columns")


def _attributes(name: str, titles: list[str], rows: pd.DataFrame, roles: Roles) -> None:
    """In name, employer, city, each row is about one entity, and the titles are the relations."""
    assert roles.ends
    head, middle = roles.ends[0], roles.relations[0]
    titled = not re.fullmatch(r"\D{0,6}\d+", titles[middle])
    if titled and len(rows) >= 10 and rows[head].is_unique:
        why = f"Each row of {name} seems to describe one entity, rather than to state one fact."
        how = (
            f"Take one column with --columns {head + 1},{middle + 1} --relation NAME; "
            f"or, for relations, give --columns {head + 1},{middle + 1},{roles.ends[1] + 1}."
        )
        raise Unclear(why, how, "relation")


def _two_numberings(name: str, titles: list[str], rows: pd.DataFrame, roles: Roles) -> None:
    """Person 1 and company 1 are probably two entities, but employee 1 and manager 1 are one."""
    assert roles.ends
    kinds = [re.fullmatch("(.+?)(id|no|nr|key)", key(titles[end])) for end in roles.ends]
    head, tail = (rows[end] for end in roles.ends)
    if kinds[0] and kinds[1] and is_numeric(head) and set(head) & set(tail):
        why = f"In {name}, {listing([titles[end] for end in roles.ends])} share some numbers."
        how = (
            f"If they count different things, give --types {kinds[0][1]},{kinds[1][1]}; "
            "if not, --merge-types."
        )
        raise Unclear(why, how, "types")


def check_named(name: str, titles: list[str], rows: pd.DataFrame, roles: Roles) -> None:
    """For ends that were found by their names."""
    if roles.relations:
        _other_ends(name, titles, rows, roles)


def check_placed(
    name: str,
    titles: list[str],
    rows: pd.DataFrame,
    roles: Roles,
    named: bool,
    reading: ImportOptions,
) -> None:
    """For ends that were taken by position. `named`: the relation's column was not."""
    assert roles.ends
    if roles.relations and not named:
        _order(name, rows, [roles.ends[0], *roles.relations, roles.ends[1]])
    if roles.relations and (not named or node_roles(titles)):
        _attributes(name, titles, rows, roles)
    if not (reading.types or reading.type_columns or reading.merge_types):
        _two_numberings(name, titles, rows, roles)
