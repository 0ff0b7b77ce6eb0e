"""Ship your own reproduction of the papers, and write docs/results.md from what was shipped.

Run `kgc reproduce` first, for all rows or for those whose recipe has changed. A shipped run stays
while its recipe does, unless you have trained it again. Any other row is shipped as not run.

Usage: python -m scripts.build_papers [--docs-only]
"""

import shutil
import sys
from pathlib import Path

import kgc_core as kgc
from kgc_core import files
from kgc_core.papers import reproduce
from kgc_core.papers.experiments import EXAMPLES_ON, SHIPPED
from kgc_core.papers.report import markdown
from kgc_core.papers.reproduction import Reproduction
from kgc_core.runs import sweeps
from kgc_core.runs.folder import RunFolder
from kgc_core.runs.sweeps import Point
from scripts.shipping import ship

RESULTS = Path(__file__).parents[1] / "docs" / "results.md"
WITH_WEIGHTS = f"{SHIPPED}-{EXAMPLES_ON}-reinceptione"
OPENING = """\
# Results: the two papers, checked

Miao et al. 2022 and Xie et al. 2020 beside our own runs, on the test splits under the
[default protocol](evaluation.md). This page is written by `python -m scripts.build_papers` from
the files of the shipped runs, as the app's Papers page is. [Reproducing](reproducing.md) says how
to run it all again, and how far to trust it.

"""


def _shipped_name(point: Point) -> str:
    name = f"{SHIPPED}-{point.dataset}-{point.label}"
    return f"{name}-seed{point.seed}" if point.seed else name


def ship_runs() -> None:
    """Ship each planned run that is done, the user's own before a shipped one, and their sweep."""
    runs = [*sweeps.runs_by_key("shipped").items(), *sweeps.runs_by_key("own").items()]
    done = {key: folder for key, (folder, state) in runs if state.status == "done"}
    points = {
        _shipped_name(planned.point): planned.point
        for planned in reproduce.plan()
        if planned.point.key in done
    }
    for old in files.EXAMPLES.glob(f"{SHIPPED}-*"):
        if old.name not in points:
            shutil.rmtree(old)
    for name, point in points.items():
        folder = done[point.key]
        shipped = RunFolder(files.EXAMPLES / name)
        if not shipped.path.exists() or shipped.record().id != folder.record().id:
            ship(kgc.Run(folder), name, with_weights=name == WITH_WEIGHTS)
    record = sweeps.SweepRecord(
        name=SHIPPED,
        kind="grid",
        metric="mrr",
        spec={"preset": "best", "about": reproduce.ABOUT},
        runs_from="shipped",
        command=reproduce.COMMAND,
        points=list(points.values()),
    )
    sweeps.save(record, files.EXAMPLES / sweeps.FOLDER)


def results_page() -> str:
    """Return the text of docs/results.md."""
    return OPENING + markdown(Reproduction(sweeps.load_shipped(SHIPPED))) + "\n"


def main() -> None:
    if "--docs-only" not in sys.argv:
        ship_runs()
    kgc.load_dataset(EXAMPLES_ON)  # the examples of attention need it on this machine
    RESULTS.write_text(results_page(), "utf-8")


if __name__ == "__main__":
    main()
