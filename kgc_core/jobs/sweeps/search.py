"""A search with Optuna: TPE proposes settings, and the median rule prunes, on valid alone.

Trials go in rounds. A round's proposals and its pruning depend only on earlier rounds, so the
result does not depend on which worker is faster, or on how often the search was interrupted. The
study is rebuilt from the sweep's file for each round, so there is no database to share.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

import optuna
from optuna.samplers import RandomSampler, TPESampler
from optuna.trial import TrialState, create_trial

from kgc_core.errors import KgcError
from kgc_core.jobs.sweeps.grid import Say, bytes_needed, not_done, train_all
from kgc_core.jobs.sweeps.space import Space, extremes, space_of, within
from kgc_core.jobs.sweeps.spec import Search
from kgc_core.jobs.sweeps.task import Outcome, PlannedRun
from kgc_core.jobs.sweeps.workers import Workers
from kgc_core.methods.presets import resolve
from kgc_core.results.sweep_tables import label
from kgc_core.runs import store, sweeps
from kgc_core.runs.datasets import shared_dataset
from kgc_core.runs.records import State
from kgc_core.runs.sweeps import Point, SweepRecord
from kgc_core.settings import Metric

SMALLEST_ROUND, RANDOM_TRIALS, TRIALS_BEFORE_PRUNING = 4, 8, 3
MOST_REPEATS = 200
#: No trial is pruned before this share of its epochs.
GRACE = 1 / 3


def _study(earlier: Sequence[Point], space: Space, **parts: Any) -> optuna.Study:
    """A trial that failed is told as pruned with no score, which TPE takes as the worst."""
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)  # or it announces every study
    try:
        study = optuna.create_study(direction="maximize", **parts)
    finally:
        optuna.logging.set_verbosity(verbosity)
    for point in earlier:
        params, done = within(space, point.settings), point.outcome == "done"
        trial = create_trial(
            state=TrialState.COMPLETE if done else TrialState.PRUNED,
            value=point.score if done else None,
            params=params,
            distributions={key: space[key] for key in params},
            intermediate_values=point.curve,
        )
        study.add_trial(trial)
    return study


@dataclass(frozen=True)
class Pruning:
    """Whether a run's best score so far is below the median of earlier trials at that epoch."""

    earlier: Sequence[Point]
    metric: Metric
    epochs: int

    def cut(self, curve: Mapping[int, float]) -> int | None:
        """The first epoch, short of the last, after which the run is given up."""
        pruner = optuna.pruners.MedianPruner(TRIALS_BEFORE_PRUNING, int(GRACE * self.epochs))
        trial = _study(self.earlier, {}, pruner=pruner).ask()
        for epoch, score in curve.items():
            trial.report(score, epoch)
            if epoch < self.epochs and trial.should_prune():
                return epoch
        return None

    def __call__(self, state: State) -> bool:
        return state.phase == "training" and self.cut(state.curve(self.metric)) is not None


class Tuner:
    """Checks the search, and takes over the stored one that it continues."""

    def __init__(self, search: Search, name: str | None) -> None:
        self.search, self.data = search, shared_dataset(search.dataset)
        self.space = space_of(search, self.data)
        self.seeds = search.seed_list()
        self.preset = self._planned({}, self.seeds[0])
        if self.data.valid.empty or self.preset.recipe.settings["all_facts"]:
            raise KgcError(
                f"A search needs validation facts, and runs on {self.data.name} have none."
            )
        spec = search.model_dump(mode="json") | {
            "dataset": self.data.name,
            "model": self.preset.point.model,
            "basis": f"{self.preset.point.key} {self.space}",
        }

        def is_same(other: SweepRecord) -> bool:
            return other.spec.get("basis") == spec["basis"]

        planned = [(self.preset.fingerprint, self.preset.recipe)]
        if name is None:
            name = sweeps.name_for(f"{spec['dataset']}-{spec['model']}-tune", is_same, planned)
        store.check_name(name, "sweep", sweeps.LONGEST_NAME)
        if (other := sweeps.stored_as(name, planned)) and not is_same(other):
            raise KgcError(
                f"There is already a different sweep called {name!r}: choose another name."
            )
        metric = self.preset.recipe.settings["select_by"]
        self.record = other or SweepRecord(name=name, kind="search", metric=metric, spec=spec)
        self.record.spec = spec | {"at_once": search.at_once or self.record.spec["at_once"]}
        for point in self.record.points:  # a run that does not exist may be under an older key
            point.key = self._planned(point.settings, point.seed).point.key

    def _planned(self, params: Mapping[str, Any], seed: int) -> PlannedRun:
        search = self.search
        recipe = resolve(
            self.data, search.model, search.preset, {**search.set, **params, "seed": seed}
        )
        return PlannedRun.of(self.data, search.preset, recipe, list(self.space))

    def most_bytes(self) -> int:
        """Return the memory that the largest trial needs, enlarging one setting at a time."""
        largest: dict[str, Any] = {}
        for key, distribution in self.space.items():
            sizes = {}
            for value in extremes(distribution):
                with suppress(KgcError):  # it does not go with the settings so far
                    sizes[value] = self._bytes(largest | {key: value})
            if sizes:
                largest[key] = max(sizes, key=sizes.__getitem__)
        return self._bytes(largest)

    def _bytes(self, params: Mapping[str, Any]) -> int:
        return bytes_needed(self.data, self._planned(params, self.seeds[0]).recipe)

    def _proposals(self) -> Iterator[PlannedRun]:
        """The preset, unless the user's space rules it out, then settings that are yet untried."""
        trials, seed = self.record.trials, self.seeds[0]
        tried, stream = {trial.key for trial in trials}, (seed + len(trials)) % 2**32
        fits = len(within(self.space, self.preset.point.settings)) == len(self.space)
        if not trials and (fits or not self.search.space):
            tried.add(self.preset.point.key)
            yield self.preset
        tpe = TPESampler(n_startup_trials=RANDOM_TRIALS, seed=stream, constant_liar=True)
        study, chance = _study(trials, self.space), RandomSampler(stream)
        repeats = 0
        while repeats < MOST_REPEATS:
            study.sampler = chance if repeats else tpe
            drawn = (trial := study.ask(self.space)).params
            params = {k: float(f"{v:.3g}") if isinstance(v, float) else v for k, v in drawn.items()}
            planned = self._planned(params, seed)
            repeats = repeats + 1 if planned.point.key in tried else 0
            if repeats:
                study.tell(trial, state=TrialState.FAIL)
            else:
                tried.add(planned.point.key)
                yield planned

    def _begin_round(self, size: int) -> bool:
        """False if nothing is left to try."""
        trials, new = self.record.trials, list(islice(self._proposals(), size))
        if new:
            this_round = len({trial.round for trial in trials})
            self.record.points = trials + [  # without the further seeds, as the best may change
                planned.point.model_copy(update={"trial": number, "round": this_round})
                for number, planned in enumerate(new, len(trials))
            ]
            sweeps.save(self.record)
        return bool(new)

    def _task(self, point: Point) -> PlannedRun:
        planned = self._planned(point.settings, point.seed)
        earlier = [t for t in self.record.trials if t.outcome == "done" and t.round != point.round]
        pruning = Pruning(earlier, self.record.metric, planned.recipe.settings.get("epochs", 0))
        task = planned._replace(point=point, should_prune=pruning)
        return task.named(self.record.name, f"trial{point.trial}")

    def _conclude(self, task: PlannedRun, outcome: Outcome) -> str:
        """Note how the trial ended, if it has, and give a line on it."""
        point, line = task.point, f"Trial {task.point.trial}"
        assert isinstance(task.should_prune, Pruning)
        state = store.find_folder(outcome.run).state() if outcome.run else State()
        curve = state.curve(self.record.metric)
        if cut := task.should_prune.cut(curve):
            point.outcome, point.curve = "pruned", {e: s for e, s in curve.items() if e <= cut}
            line += f" was pruned after epoch {cut}, at {point.score:.3f}"
        elif state.status == "done":
            point.outcome, point.curve = "done", curve
            line += f" has valid {self.record.metric} {point.score:.3f}"
        else:
            point.outcome = "failed" if outcome.inherent else None
            line += " failed" if outcome.error else " was stopped"
        sweeps.save(self.record)
        return f"{line}: {label(point.settings)}. {outcome.error or ''}".strip()

    def _finish_round(self, workers: Workers, say: Say) -> None:
        tasks = [self._task(point) for point in self.record.trials if not point.outcome]
        for task, outcome in workers.run(tasks):
            say(self._conclude(task, outcome))
        if not all(point.outcome for point in self.record.trials):
            raise KgcError("A trial did not finish, so the search waits. Start it again to go on.")

    def run(self, workers: Workers, say: Say) -> None:
        """Search with the first seed, then train the best settings with the others."""
        spec = self.record.spec
        spec["at_once"] = spec["at_once"] or max(SMALLEST_ROUND, workers.size)
        self._finish_round(workers, say)
        while (left := self.search.trials - len(self.record.trials)) > 0:
            if not self._begin_round(min(left, spec["at_once"])):
                say("There seem to be no other settings in this space, so the search ends early.")
                break
            self._finish_round(workers, say)
        if not (best := self.record.best_trial):
            raise KgcError("Every trial failed. Search lower learning rates, or smaller models.")
        # Its own seed is among them, in case that run has been deleted.
        again = [self._planned(best.settings, seed) for seed in self.seeds]
        self.record.points = self.record.trials + [planned.point for planned in again[1:]]
        sweeps.save(self.record)
        stem = f"{self.record.name}-trial{best.trial}"
        again = [planned.named(stem, f"seed{planned.point.seed}") for planned in again]
        train_all(not_done(again), workers, say)
