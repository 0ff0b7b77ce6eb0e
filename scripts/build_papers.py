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


def ship_runs() -> None:
    runs = [*sweeps.runs_by_key("shipped").items(), *sweeps.runs_by_key("own").items()]
    found = {key: folder for key, (folder, state) in runs if state.status == "done"}
    points = [planned.point for planned in reproduce.plan()]
    done = {
        f"{SHIPPED}-{p.dataset}-{p.label}" + f"-seed{p.seed}" * bool(p.seed): (p, found[p.key])
        for p in points
        if p.key in found
    }
    for old in files.EXAMPLES.glob(f"{SHIPPED}-*"):
        if old.name not in done:
            shutil.rmtree(old)
    for name, (_, folder) in done.items():
        old_run = RunFolder(files.EXAMPLES / name)
        if not old_run.path.exists() or old_run.record().id != folder.record().id:
            ship(kgc.Run(folder), name, name == WITH_WEIGHTS)
    record = sweeps.SweepRecord(
        name=SHIPPED,
        kind="grid",
        metric="mrr",
        spec={"preset": "best", "about": reproduce.ABOUT},
        runs_from="shipped",
        points=[point for point, _ in done.values()],
    )
    sweeps.save(record, files.EXAMPLES / sweeps.FOLDER)


def results_page() -> str:
    return OPENING + markdown(Reproduction(sweeps.load_shipped(SHIPPED))) + "\n"


if __name__ == "__main__":
    if "--docs-only" not in sys.argv:
        ship_runs()
    kgc.load_dataset(EXAMPLES_ON)
    RESULTS.write_text(results_page(), "utf-8")
