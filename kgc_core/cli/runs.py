"""The commands that list, share and delete runs."""

import warnings
from collections.abc import Sequence
from typing import Annotated

from cyclopts import ArgumentCollection, Group

from kgc_core.cli.flags import DatasetName, Json, RunName, about, at_most_one, one, several
from kgc_core.cli.output import print_json, print_table, progress_bar, remark
from kgc_core.cli.results import print_figures
from kgc_core.words import counted


def _exactly_one(arguments: ArgumentCollection) -> None:
    at_most_one(arguments)
    if not any(argument.tokens for argument in arguments):
        raise ValueError("--ranks or --scores is required")


_RESULTS = Group("Its results on the test split, as one of", validator=_exactly_one, sort_key=1)


def runs(*, as_json: Json = False) -> None:
    """List your runs and the shipped ones."""
    from kgc_core import api

    print_table(api.runs_table(), as_json)


def add_run(
    dataset: DatasetName,
    /,
    *,
    name: Annotated[str, one("RUN", "the new run's name; required")],
    ranks: Annotated[
        str | None,
        one("FILE", "a table of head, relation, tail, side and filtered rank", group=_RESULTS),
    ] = None,
    scores: Annotated[
        str | None,
        one(
            "FILE",
            "npy, npz or safetensors: a row for the tail of each test fact, then for each head, "
            "and a column for each entity, by sorted id",
            group=_RESULTS,
        ),
    ] = None,
    embeddings: Annotated[
        str | None, one("FILE", "its vectors: a table with ids, or npy, npz or safetensors")
    ] = None,
    as_json: Json = False,
) -> None:
    """Add the results of a model that was trained elsewhere."""
    from kgc_core import api

    with (
        warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught,
        progress_bar() as show,
    ):
        run = api.add_run(
            dataset, name, ranks=ranks, scores=scores, embeddings=embeddings, on_progress=show
        )
    if not as_json:
        print(f"Saved as {run.name}.")
    print_figures(run, as_json)
    remark(*(str(warning.message) for warning in caught))


def export(
    run: RunName,
    /,
    *,
    to: Annotated[str | None, one("FOLDER", "default: RUN-export")] = None,
    what: Annotated[
        Sequence[str],
        several("KIND", "embeddings, projector, ranks, tables or run; default: all that it has"),
    ] = (),
    as_json: Json = False,
) -> None:
    """Write a run's embeddings, ranks, tables and zip."""
    from kgc_core import api

    loaded = api.load_run(run)
    paths = loaded.export(to or f"{loaded.name}-export", list(what))
    if as_json:
        print_json([{"name": path.name, "path": str(path)} for path in paths])
    else:
        print(*paths, sep="\n")


def open_(
    file: Annotated[str, about("the run.zip that kgc export wrote")],
    /,
    *,
    name: Annotated[str | None, one("RUN", "default: the sender's, numbered if taken")] = None,
) -> None:
    """Add a run from a zip that someone exported."""
    from kgc_core import api
    from kgc_core.runs import store

    earlier = store.all_folders()
    run = api.open_run(file, name)
    if run.folder in earlier:
        print(f"This run is here already, as {run.name}.")
        return
    results = " Its results are as the sender measured them." if run.has_metrics else ""
    print(f"Opened as {run.name}, on {run.dataset}.{results}")


def delete(run: RunName, /) -> None:
    """Move a run to the trash."""
    from kgc_core.runs import store, trash

    folder = store.find_folder(run)  # not load_run, which refuses a damaged run
    trash.discard(folder)
    print(f"Moved to the trash, until kgc empty-trash. To undo: kgc restore {folder.name}")


def restore(run: Annotated[str, about("the name that it had")], /) -> None:
    """Bring a run back from the trash."""
    from kgc_core.runs import trash

    print(f"Restored as {trash.restore(run).name}.")


def empty_trash() -> None:
    """Remove the deleted runs for good."""
    from kgc_core.runs import trash

    count = trash.empty()
    print(f"Removed {counted(count, 'run')} for good." if count else "The trash is empty.")
