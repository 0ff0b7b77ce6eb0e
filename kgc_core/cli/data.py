"""The commands that list, describe, import and remove datasets."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from kgc_core.cli.flags import AS_THE_FILE_SAYS, READING, DatasetName, Json, Reading, about, one
from kgc_core.cli.output import check_output, print_json, print_rows, print_table, save_table
from kgc_core.errors import KgcError

if TYPE_CHECKING:
    from kgc_core.importing.assemble import Imported

PREVIEW_ROWS = 5


def datasets(*, as_json: Json = False) -> None:
    """List the datasets."""
    from kgc_core.data.catalogue import sources

    rows = [
        {"name": name, "ready": source.ready, "about": source.about}
        for name, source in sources().items()
    ]
    print_rows(rows, as_json)


def stats(dataset: DatasetName, /, *, as_json: Json = False) -> None:
    """Describe a dataset and its relations.

    Categories and symmetry are over all splits, degrees over train.
    """
    from kgc_core import api
    from kgc_core.data import statistics
    from kgc_core.data.catalogue import sources
    from kgc_core.results.tables import records

    data = api.load_dataset(dataset)
    summary = statistics.summary(data)
    relations = statistics.relation_table(data)
    if as_json:
        print_json({"name": data.name, **summary, "by_relation": records(relations)})
        return
    source = sources()[data.name]
    print(source.about, source.credit or data.report, "", sep="\n")
    print_rows([summary])
    print()
    print_table(statistics.category_table(relations))
    print()
    print_table(relations)


def import_(
    files: Annotated[list[str], about("tables, RDF, folders or archives", name="FILE...")],
    /,
    *,
    name: Annotated[str | None, one("NAME", "the new dataset's name")] = None,
    preview: Annotated[bool, about("report what was understood, and store nothing")] = False,
    names: Annotated[
        list[str] | None, one("FILE", "a table of ids with names or types; may be repeated")
    ] = None,
    seed: Annotated[int | None, one("N", "of the split; default: 0")] = None,
    left_out: Annotated[Path | None, one("FILE", "list every line that gave no new fact")] = None,
    reading: Reading = AS_THE_FILE_SAYS,
    name_columns: Annotated[
        str | None, one("HEAD,TAIL", "the columns with the two ends' names", group=READING)
    ] = None,
    min_weight: Annotated[
        float | None, one("X", "keep the rows with at least this weight", group=READING)
    ] = None,
    merge_types: Annotated[
        bool, about("an id with two types is one entity", group=READING)
    ] = False,
    as_json: Json = False,
) -> None:
    """Make a dataset of your own facts."""
    from kgc_core import api

    if not preview:
        _check_new_name(name)
    check_output(left_out)
    imported = api.preview_import(
        files,
        names=names,
        seed=seed,
        name_columns=name_columns,
        min_weight=min_weight,
        merge_types=merge_types,
        **asdict(reading),
    )
    outcome = "Nothing was stored."
    if name and not preview:
        from kgc_core.api.datasets import store_import

        stored = store_import(imported, name).name
        outcome = f"Imported as {stored}. Next: kgc train {stored}"
    if as_json:
        print_json({"name": name, **_import_summary(imported)})
    else:
        print_table(imported.data.train.head(PREVIEW_ROWS))
        print("", imported.report, outcome, sep="\n")
    if left_out:
        save_table(imported.report.left_out, left_out)


def _check_new_name(name: str | None) -> None:
    """Refuse an import that could not be stored, before the files are read."""
    from kgc_core import access
    from kgc_core.runs.datasets import check_name

    if not name:
        raise KgcError("Name the dataset with --name NAME, or only look with --preview.")
    access.require_writable("import a dataset")
    check_name(name)


def _import_summary(imported: "Imported") -> dict[str, Any]:
    """Return the splits' sizes and the report, as values that JSON can hold."""
    from kgc_core.data.dataset import SPLITS

    report = imported.report
    sizes = {split: len(getattr(imported.data, split)) for split in SPLITS}
    findings = {key: value for key, value in vars(report).items() if key != "left_out"}
    lines = {fate: report.lines_of(fate) for fate in report.counts}
    return {**sizes, **findings, "lines": {fate: text for fate, text in lines.items() if text}}


def delete_dataset(dataset: DatasetName, /) -> None:
    """Remove an imported dataset that no run needs."""
    from kgc_core.runs.datasets import delete

    print(f"Deleted the dataset {delete(dataset)}.")
