"""The commands that ask a trained run about facts."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from kgc_core.cli.flags import (
    AS_THE_FILE_SAYS,
    Csv,
    Json,
    Negatives,
    On,
    OutputFile,
    Reading,
    RunName,
    about,
    one,
)
from kgc_core.cli.output import check_output, print_table, progress_bar, remark, save_table
from kgc_core.cli.results import load_answering
from kgc_core.errors import KgcError

if TYPE_CHECKING:
    import pandas as pd

    from kgc_core.api import Dataset

Entity = Annotated[str | None, one("ENTITY", "an id, or a name that only one bears")]
Relation = Annotated[str | None, one("RELATION", "an id, or a name that only one bears")]
Rows = Annotated[int, one("K", "how many rows")]


def predict(
    run: RunName,
    /,
    *,
    on: On = None,
    head: Entity = None,
    relation: Relation = None,
    tail: Entity = None,
    top: Rows = 10,
    new_only: Annotated[
        bool, about("leave out known facts, and loops where train has none")
    ] = False,
    plausible_only: Annotated[bool, about("keep to types that training has there")] = False,
    as_json: Json = False,
) -> None:
    """Complete a fact, given two of its three parts."""
    table = load_answering(run, on).predict(head, relation, tail, top, new_only, plausible_only)
    print_table(table, as_json)
    remark(*table.attrs["notes"])


def explain(
    run: RunName,
    /,
    *,
    on: On = None,
    head: Entity = None,
    relation: Relation = None,
    tail: Entity = None,
    top: Rows = 10,
    side: Annotated[
        str, one("SIDE", "of a whole fact, whose score to explain: tail or head")
    ] = "tail",
    as_json: Json = False,
) -> None:
    """Give the reasons for a whole fact, or show where a model attends for a query."""
    if top < 1:
        raise KgcError(f"The number of rows must be 1 or more, not {top}.")
    asked = load_answering(run, on)
    table = asked.explain(head, relation, tail, side=side)
    if "attention" in table:
        print_table(table.groupby("attention").head(top), as_json)
    elif as_json:
        print_table(table, as_json)
    else:
        _print_reasons(table, asked.answering().data)
    remark(*table.attrs["notes"])


def _named(data: "Dataset", fact: tuple[str, str, str] | None) -> str:
    """Return a fact in its names, or "" for none."""
    if fact is None:
        return ""
    return "  ".join(data.fact_labels(fact))


def _print_reasons(table: "pd.DataFrame", data: "Dataset") -> None:
    for reason in table.to_dict("records"):
        print(f"{reason['contribution']:+7.2f}  {reason['part']}: {reason['rule']}")
        if reason["cases"]:
            pooled = f"; the strongest of {reason['rules']:,} rules" if reason["rules"] > 1 else ""
            print(f"         true in {reason['true_in']:,} of {reason['cases']:,} cases{pooled}")
        for fact in reason["facts"]:
            print(f"           {_named(data, fact)}")
    print(f"{table['contribution'].sum():+7.2f}  score")


def rules(
    run: RunName,
    /,
    *,
    relation: Annotated[str | None, one("RELATION", "only the rules for this relation")] = None,
    top: Rows = 20,
    as_json: Json = False,
) -> None:
    """List a Reasoner's surest path rules."""
    asked = load_answering(run, None)
    table = asked.rules(relation, top)
    if not as_json:
        data = asked.answering().data
        table = table.drop(columns="relation")
        for column in ("example", "counter_example"):
            table[column] = [_named(data, fact) for fact in table[column]]
    print_table(table, as_json)


def discover(
    run: RunName,
    /,
    *,
    on: On = None,
    relation: Annotated[str | None, one("RELATION", "only facts of this relation")] = None,
    entity: Annotated[
        str | None, one("ENTITY", "only facts with this entity as head or tail")
    ] = None,
    top: Annotated[int, one("K", "how many facts")] = 20,
    queries: Annotated[
        int | None, one("N", "how many to ask; default: what takes about half a minute")
    ] = None,
    conflicts: Annotated[bool, about("keep second answers where there is always one")] = False,
    all_facts: Annotated[bool, about("first train such a run on valid and test too")] = False,
    negatives: Negatives = None,
    output: OutputFile = None,
    as_csv: Csv = False,
    as_json: Json = False,
) -> None:
    """List plausible facts that are in no split."""
    from kgc_core import api
    from kgc_core.data.dataset import COLUMNS
    from kgc_core.inference.facts import check_search

    check_output(output)
    loaded = api.load_run(run)
    inherited_caveat = ""
    if all_facts:
        check_search(load_answering(run, on).answering(), relation, entity, top, queries)
        if loaded.has_metrics and loaded.caveat():
            inherited_caveat = f"About {loaded.name}: {loaded.caveat()}"
        loaded = api.train_on_all_facts(loaded)
        remark(f"Using {loaded.name}, which trained on all facts.")
    asked = loaded if on is None else loaded.on(on)
    with progress_bar() as show:
        table = asked.discover(
            relation, entity, top, conflicts, queries=queries, negatives=negatives, on_progress=show
        )
    if output:
        save_table(table, output)
    elif as_json or as_csv:
        print_table(table, as_json, as_csv)
    else:  # people read names, not ids
        names = {f"{column}_name": column for column in COLUMNS}
        print_table(table.drop(columns=COLUMNS).rename(columns=names))
    remark(*table.attrs["notes"], inherited_caveat)


def score(
    run: RunName,
    file: Annotated[str, about("a table of facts")],
    /,
    *,
    on: On = None,
    negatives: Negatives = None,
    reading: Reading = AS_THE_FILE_SAYS,
    output: OutputFile = None,
    as_csv: Csv = False,
    as_json: Json = False,
) -> None:
    """Score each row of a table of facts."""
    check_output(output)
    loaded = load_answering(run, on)
    with progress_bar() as show:
        table = loaded.score(file, negatives=negatives, on_progress=show, **asdict(reading))
    if output:
        save_table(table, output)
    else:
        print_table(table, as_json, as_csv)
    remark(*table.attrs["notes"])
