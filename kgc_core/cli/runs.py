"""The commands that list, share and delete runs."""

from collections.abc import Sequence
from typing import Annotated

from kgc_core.cli.flags import Json, RunName, about, one, several
from kgc_core.cli.output import print_json, print_table
from kgc_core.words import counted


def runs(*, as_json: Json = False) -> None:
    """List your runs and the shipped ones."""
    from kgc_core import api

    print_table(api.runs_table(), as_json)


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
