"""The command that reproduces the two papers."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

from kgc_core.cli.flags import THIS_COMPUTER, Where, about, one, several
from kgc_core.cli.output import on_interrupt, print_json
from kgc_core.cli.pairs import single_values
from kgc_core.cli.sweeps import RESUME_HINT
from kgc_core.errors import KgcError

if TYPE_CHECKING:
    from kgc_core.jobs.sweeps.task import PlannedRun
    from kgc_core.papers.reproduction import Reproduction


def reproduce(
    parts: Annotated[
        Sequence[str],
        about(
            "links, ties, filters, attention, own, categories, relations or examples; default: all",
            name="PART...",
        ),
    ] = (),
    /,
    *,
    preset: Annotated[str, one("PRESET", "best, or paper (which needs GPUs)")] = "best",
    datasets: Annotated[Sequence[str], several("DATASET", "default: wn18rr fb15k-237")] = (),
    models: Annotated[Sequence[str], several("MODEL", "only the rows of these")] = (),
    seeds: Annotated[int | None, one("N", "for every row; default: 3 for filters, else 1")] = None,
    settings: Annotated[
        Sequence[str], several("KEY=VALUE", "for all runs that take it", name="--set")
    ] = (),
    dry_run: Annotated[bool, about("stop after the estimate of the cost")] = False,
    as_json: Annotated[bool, about("print JSON instead of Markdown", name="--json")] = False,
    where: Where = THIS_COMPUTER,
) -> None:
    """Train and tabulate the two papers' experiments."""
    from kgc_core.jobs.sweeps.workers import Resources
    from kgc_core.papers import reproduce as papers
    from kgc_core.papers.report import markdown
    from kgc_core.results.tables import records
    from kgc_core.runs.sweeps import done_keys

    chosen: dict[str, Any] = {
        "parts": list(parts),
        "preset": preset,
        "datasets": list(datasets),
        "models": list(models),
        "seeds": seeds,
        "settings": single_values(settings),
    }
    runs = papers.plan(**chosen)
    if dry_run:
        resources = Resources(**asdict(where))
        costs = papers.costs(runs, resources)
        if as_json:
            print_json(records(costs))
        else:
            print(papers.cost_text(costs, runs, resources))
        return
    with on_interrupt(RESUME_HINT):
        result = papers.reproduce(**chosen, **asdict(where))
    if as_json:
        print_json({"name": result.name, "rows": records(result.table())})
    else:
        print(markdown(result, [part.lower() for part in parts] or _parts_with(runs, result)))
    if unfinished := len({planned.point.key for planned in runs} - done_keys("own")):
        raise KgcError(f"{unfinished} runs did not finish. The same command tries them again.")


def _parts_with(runs: Sequence["PlannedRun"], result: "Reproduction") -> list[str]:
    """Return the parts of the report that show any of these runs."""
    from kgc_core.papers.experiments import PARTS, rows

    asked = {(planned.point.dataset, planned.point.label) for planned in runs}
    shown = [
        row for row in rows(result.preset, result.datasets) if (row.dataset, row.name) in asked
    ]
    return [part for part in PARTS if any(part in row.parts for row in shown)]
