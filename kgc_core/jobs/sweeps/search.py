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
from kgc_core.jobs.sweeps.grid import Log, bytes_needed, not_done, train_all
from kgc_core.jobs.sweeps.space import Space, extremes, space_of, within
from kgc_core.jobs.sweeps.spec import Search
from kgc_core.jobs.sweeps.task import Outcome, PlannedRun
from kgc_core.jobs.sweeps.workers import Workers
from kgc_core.methods.aids import labelled
from kgc_core.methods.presets import resolve
from kgc_core.results.sweep_tables import label
from kgc_core.runs import store, sweeps
from kgc_core.runs.datasets import shared_dataset
from kgc_core.runs.records import State
from kgc_core.runs.sweeps import Point, SweepRecord
from kgc_core.settings import Metric

SMALLEST_ROUND = 4
#: TPE draws at random until there are so many trials.
RANDOM_TRIALS = 8
TRIALS_BEFORE_PRUNING = 3
#: A space counts as exhausted after so many proposals in a row that were tried before.
MOST_REPEATS = 200
#: No trial is pruned before this share of its epochs.
WARM_UP_SHARE = 1 / 3


def _study(earlier: Sequence[Point], space: Space, **options: Any) -> optuna.Study:
    """Return an Optuna study that knows the earlier trials.

    One that failed is entered as pruned with no score, which TPE takes as the worst.
    """
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)  # or it announces every study
    try:
        study = optuna.create_study(direction="maximize", **options)
    finally:
        optuna.logging.set_verbosity(verbosity)
    for point in earlier:
        params = within(space, point.settings)
        done = point.outcome == "done"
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
    """The median rule: prune a run whose best score is below earlier trials' at that epoch.

    A run without a learning curve, whose one score is under epoch 0, is never pruned.
    """

    earlier: Sequence[Point]
    metric: Metric
    epochs: int

    def pruning_epoch(self, curve: Mapping[int, float]) -> int | None:
        """Return the first epoch, short of the last, after which the run is pruned, or None."""
        warm_up_epochs = int(WARM_UP_SHARE * self.epochs)
        pruner = optuna.pruners.MedianPruner(TRIALS_BEFORE_PRUNING, warm_up_epochs)
        trial = _study(self.earlier, {}, pruner=pruner).ask()
        for epoch, score in curve.items():
            trial.report(score, epoch)
            if 0 < epoch < self.epochs and trial.should_prune():
                return epoch
        return None

    def __call__(self, state: State) -> bool:
        """Return whether a run in this state should stop now."""
        if state.phase != "training":
            return False
        return self.pruning_epoch(state.curve(self.metric)) is not None


def _rounded(params: Mapping[str, Any]) -> dict[str, Any]:
    """Return the parameters with floats at three significant digits, as a user would type them."""
    return {
        key: float(f"{value:.3g}") if isinstance(value, float) else value
        for key, value in params.items()
    }


class Tuner:
    """Runs a search, continuing the stored one if that has the same preset and space."""

    def __init__(self, search: Search, name: str | None) -> None:
        self.search = search
        self.data = shared_dataset(search.dataset)
        self.space = space_of(search, self.data)
        self.seeds = search.seed_list()
        self.preset_run = self._planned({}, self.seeds[0])
        if self.data.valid.empty or self.preset_run.recipe.settings["all_facts"]:
            raise KgcError(
                f"A search needs validation facts, and runs on {self.data.name} have none."
            )
        self.record = self._stored_or_new_record(name)
        for point in self.record.points:  # a run that does not exist may be under an older key
            point.key = self._planned(point.settings, point.seed).point.key

    def _stored_or_new_record(self, name: str | None) -> SweepRecord:
        """Return the record of the search that this one continues, or else a new one."""
        preset = self.preset_run
        spec = self.search.model_dump(mode="json") | {
            "dataset": self.data.name,
            "model": preset.point.model,
            "basis": f"{preset.point.key} {self.space}",
        }

        def is_same(other: SweepRecord) -> bool:
            return other.spec.get("basis") == spec["basis"]

        planned = [(preset.fingerprint, preset.recipe)]
        if name is None:
            stem = f"{store.usual_name(self.data.name, preset.point.model)}-tune"
            name = sweeps.name_for(stem, is_same, planned)
        store.check_name(name, "sweep", sweeps.LONGEST_NAME)
        stored = sweeps.stored_as(name, planned)
        if stored is None:
            metric = preset.recipe.settings["select_by"]
            return SweepRecord(name=name, kind="search", metric=metric, spec=spec)
        if not is_same(stored):
            raise KgcError(
                f"There is already a different sweep called {name!r}: choose another name."
            )
        stored.spec = spec | {"at_once": self.search.at_once or stored.spec["at_once"]}
        return stored

    def _planned(self, params: Mapping[str, Any], seed: int) -> PlannedRun:
        """Return the run that has these values for the searched settings."""
        search = self.search
        changes = {**search.set, **params, "seed": seed}
        recipe = resolve(self.data, search.model, search.preset, changes)
        return PlannedRun.of(self.data, search.preset, recipe, list(self.space))

    def extreme_runs(self) -> list[PlannedRun]:
        """Return runs that span the space: each choice or range end, one setting at a time.

        The other settings are the preset's, or their first value if that lies outside the space.
        """
        base = {key: extremes(distribution)[0] for key, distribution in self.space.items()}
        base |= within(self.space, self.preset_run.point.settings)
        runs = []
        for key, distribution in self.space.items():
            for value in extremes(distribution):
                with suppress(KgcError):  # it does not go with the other settings
                    runs.append(self._planned(base | {key: value}, self.seeds[0]))
        return runs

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
        """Yield the preset, unless the user's space rules it out, then settings yet untried."""
        trials = self.record.trials
        seed = self.seeds[0]
        tried = {trial.key for trial in trials}
        preset = self.preset_run
        preset_in_space = len(within(self.space, preset.point.settings)) == len(self.space)
        if not trials and (preset_in_space or not self.search.space):
            tried.add(preset.point.key)
            yield preset

        sampler_seed = (seed + len(trials)) % 2**32
        tpe = TPESampler(n_startup_trials=RANDOM_TRIALS, seed=sampler_seed, constant_liar=True)
        at_random = RandomSampler(sampler_seed)
        study = _study(trials, self.space)
        repeats = 0
        while repeats < MOST_REPEATS:
            study.sampler = at_random if repeats else tpe
            trial = study.ask(self.space)
            planned = self._planned(_rounded(trial.params), seed)
            if planned.point.key in tried:
                repeats += 1
                study.tell(trial, state=TrialState.FAIL)
            else:
                repeats = 0
                tried.add(planned.point.key)
                yield planned

    def _begin_round(self, size: int) -> bool:
        """Record up to `size` new trials, and return whether there was any left to try."""
        proposals = list(islice(self._proposals(), size))
        if not proposals:
            return False
        trials = self.record.trials
        this_round = len({trial.round for trial in trials})
        new_trials = [
            planned.point.model_copy(update={"trial": number, "round": this_round})
            for number, planned in enumerate(proposals, len(trials))
        ]
        self.record.points = trials + new_trials  # without further seeds, as the best may change
        sweeps.save(self.record)
        return True

    def _task(self, point: Point) -> PlannedRun:
        """Return a trial's run, to be pruned against the finished trials of earlier rounds."""
        planned = self._planned(point.settings, point.seed)
        earlier = [
            trial
            for trial in self.record.trials
            if trial.outcome == "done" and trial.round != point.round
        ]
        pruning = Pruning(earlier, self.record.metric, planned.recipe.settings.get("epochs", 0))
        task = planned._replace(point=point, should_prune=pruning)
        return task.named(self.record.name, f"trial{point.trial}")

    def _record_outcome(self, task: PlannedRun, outcome: Outcome) -> str:
        """Save how the trial ended, and return a line on it. One that was cut short stays open."""
        assert isinstance(task.should_prune, Pruning)
        point = task.point
        state = store.find_folder(outcome.run).state() if outcome.run else State()
        curve = state.curve(self.record.metric)
        pruned_at = task.should_prune.pruning_epoch(curve)
        if pruned_at is not None:
            point.outcome = "pruned"
            point.curve = {epoch: score for epoch, score in curve.items() if epoch <= pruned_at}
            ending = f"was pruned after epoch {pruned_at}, at {point.score:.3f}"
        elif state.status == "done":
            point.outcome = "done"
            point.curve = curve
            ending = labelled(f"has valid {self.record.metric} {point.score:.3f}", point.aids)
        else:
            point.outcome = "failed" if outcome.caused_by_settings else None
            ending = "failed" if outcome.error else "was stopped"
        sweeps.save(self.record)
        line = f"Trial {point.trial} {ending}: {label(point.settings)}."
        return f"{line} {outcome.error}" if outcome.error else line

    def _finish_round(self, workers: Workers, log: Log) -> None:
        """Train the recorded trials that have no outcome yet."""
        tasks = [self._task(point) for point in self.record.trials if not point.outcome]
        for task, outcome in workers.run(tasks):
            log(self._record_outcome(task, outcome))
        if not all(point.outcome for point in self.record.trials):
            raise KgcError("A trial did not finish, so the search waits. Start it again to go on.")

    def _train_with_all_seeds(self, best: Point, workers: Workers, log: Log) -> None:
        """Train the best trial's settings with each seed: its own too, if that run was deleted."""
        runs = [self._planned(best.settings, seed) for seed in self.seeds]
        self.record.points = self.record.trials + [planned.point for planned in runs[1:]]
        sweeps.save(self.record)
        stem = f"{self.record.name}-trial{best.trial}"
        runs = [planned.named(stem, f"seed{planned.point.seed}") for planned in runs]
        train_all(not_done(runs), workers, log)

    def run(self, workers: Workers, log: Log) -> None:
        """Search with the first seed, then train the best settings with the others."""
        spec = self.record.spec
        if not spec["at_once"]:
            spec["at_once"] = max(SMALLEST_ROUND, workers.size)
        self._finish_round(workers, log)
        while len(self.record.trials) < self.search.trials:
            left = self.search.trials - len(self.record.trials)
            if not self._begin_round(min(left, spec["at_once"])):
                log("There seem to be no other settings in this space, so the search ends early.")
                break
            self._finish_round(workers, log)
        best = self.record.best_trial
        if best is None:
            raise KgcError("Every trial failed. Search lower learning rates, or smaller models.")
        self._train_with_all_seeds(best, workers, log)
