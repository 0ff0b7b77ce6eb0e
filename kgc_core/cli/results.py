"""The commands that measure runs on the test split."""

import warnings
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from kgc_core.cli.flags import Csv, Json, Latex, Negatives, On, RunName, about, one, several
from kgc_core.cli.output import print_json, print_rows, print_table, progress_bar, remark
from kgc_core.errors import lookup

if TYPE_CHECKING:
    from kgc_core.api.answering import Answering

By = Annotated[Sequence[str], several("GROUP", "relation, category, side, degree or answer_degree")]
Ties = Annotated[str, one("RULE", "random, top or bottom")]
RemoveOwn = Annotated[bool, about("Xie's variant: the query's own entity is no candidate")]


def load_answering(name: str, on: str | None) -> "Answering":
    """Return a run as it answers about the dataset of `--on`, or else about its own."""
    from kgc_core import api

    run = api.load_run(name)
    return run if on is None else run.on(on)


def evaluate(
    run: RunName,
    /,
    *,
    on: On = None,
    by: By = (),
    ties: Ties = "random",
    remove_own: RemoveOwn = False,
    as_json: Json = False,
) -> None:
    """Show a run's test metrics."""
    print_metrics(load_answering(run, on), as_json, by, ties, remove_own)


def print_figures(
    run: "Answering",
    as_json: bool,
    by: Sequence[str] = (),
    ties: str = "random",
    remove_own: bool = False,
) -> None:
    """Print a run's test metrics, and then their caveats."""
    from kgc_core.results.comparison import OWN_CAVEAT
    from kgc_core.results.tables import records

    table = run.evaluate(list(by), ties, remove_own)
    if as_json and not by:
        print_json({"name": run.name, **records(table)[0], "sampled": run.sampled})
    else:
        print_table(table, as_json)
    remark(*table.attrs["notes"])
    if remove_own:
        remark(OWN_CAVEAT)


def print_metrics(
    run: "Answering",
    as_json: bool,
    by: Sequence[str] = (),
    ties: str = "random",
    remove_own: bool = False,
) -> None:
    """Do as `print_figures`, and say so if the run does not beat the frequency baseline."""
    print_figures(run, as_json, by, ties, remove_own)
    verdict = run.verdict()
    if not verdict.better:
        remark(verdict.text)


def compare(
    runs: Annotated[list[str], about("some of kgc runs", name="RUN...")],
    /,
    *,
    on: On = None,
    by: By = (),
    ties: Ties = "random",
    remove_own: RemoveOwn = False,
    paired: Annotated[bool, about("the first run less the second")] = False,
    metric: Annotated[str, one("METRIC", "the one to pair, or to show intervals of")] = "mrr",
    as_csv: Csv = False,
    as_latex: Latex = False,
    as_json: Json = False,
) -> None:
    """Compare runs on one dataset, with intervals."""
    from kgc_core import api
    from kgc_core.evaluation.metrics import METRICS
    from kgc_core.results.comparison import ONE_SEED, tie_caveats
    from kgc_core.results.tables import with_intervals

    metric = lookup("metric", metric, METRICS)
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        table = api.compare(
            [load_answering(run, on) for run in runs], list(by), ties, paired, metric, remove_own
        )
    caveats = [str(warning.message) for warning in caught] + tie_caveats(ties)
    if paired and len(runs) == 2:
        caveats.append(ONE_SEED)
    if as_latex:
        for caveat in caveats:
            print(f"% {caveat}")
    if not (as_csv or as_json):
        table = with_intervals(table, "difference" if paired else metric)
    print_table(table, as_json, as_csv, as_latex)
    remark(*caveats)


def calibration(
    run: RunName,
    /,
    *,
    negatives: Negatives = None,
    test_negatives: Annotated[str | None, one("FILE", "others, to check against")] = None,
    as_json: Json = False,
) -> None:
    """Check a run's probabilities on the test split."""
    from kgc_core import api
    from kgc_core.methods.aids import aid_notes
    from kgc_core.results.tables import records

    loaded = api.load_run(run)
    with progress_bar() as show:
        found = loaded.reliability(test_negatives, negatives=negatives, on_progress=show)
    figures = {key: value for key, value in asdict(found).items() if key not in ("curve", "note")}
    if as_json:
        print_json(figures | {"curve": records(found.curve)})
    else:
        headings = {"error": "calibration_error"}
        print_rows([{headings.get(key, key): value for key, value in figures.items()}])
        print()
        bars = ["#" * round(30 * share) for share in found.curve["share_true"]]
        print_table(found.curve.assign(curve=bars))
    remark(found.note, loaded.caveat(), *aid_notes(loaded.name, loaded.aids))
