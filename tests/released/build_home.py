"""Write home.zip and expected.json with the code of a release.

home.zip is a KGC_HOME as that release leaves it. expected.json holds what the release answers
there, and what it reaches when it goes on with all that is unfinished. Both are evidence of the
release, so never write them with newer code.

Usage: git archive b7e74ec | tar -x -C FOLDER; python tests/released/build_home.py FOLDER
"""

import json
import os
import subprocess
import sys
import tempfile
import warnings
import zipfile
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

HERE = Path(__file__).resolve().parent
HOLE, WARM = "released_models:HolE", "released_models:Warm"
SMALL = {"dim": 4, "epochs": 4, "batch_size": 32, "validate_every": 1, "patience": 0, "lr": 0.03}
WARMED = SMALL | {"warm_epochs": 2}
CONVKB = WARMED | {"filters": 2}
INCEPTION = WARMED | {"channels": 2, "epochs": 2}
# Format 1 stores these settings only where they differ from their defaults.
OMITTED = {"input_dropout": 0, "input_scale": 1, "n3": 0, "centred": False, "filter_init": "normal"}
STORED = {
    "input_dropout": 0.1,
    "input_scale": 2,
    "n3": 0.01,
    "centred": True,
    "filter_init": "translation",
    "layer_norm": True,
    "layer_rate": 0.5,
    "warm_preset": "quick",
}

#: The model and the settings of each run, by its name.
DONE = {
    "transe": ("transe", SMALL),
    "transe-seed1": ("transe", SMALL | {"seed": 1}),
    "convkb": ("convkb", CONVKB),
    "inception-plain": ("inceptione", INCEPTION | OMITTED),
    "inception-changed": ("inceptione", INCEPTION | STORED),
    "reinception-plain": ("reinceptione", INCEPTION | OMITTED | {"attention_start": 1}),
    "reinception-changed": ("reinceptione", INCEPTION | STORED | {"attention_start": 0.5}),
    "kbgat": ("kbgat", CONVKB),
    "all-facts": ("distmult", SMALL | {"all_facts": True}),
    "by-hits": ("complex", SMALL | {"select_by": "hits@10"}),
    "plug-in": (HOLE, SMALL),
    "plug-in-warm": (WARM, WARMED | {"sharpness": 3}),
}
STOPPED = {
    "stopped": ("complex", SMALL | {"schedule": "cosine"}),
    "stopped-warm": ("inceptione", INCEPTION | STORED | {"epochs": 4}),
    "stopped-plug-in": (WARM, WARMED),
    "stopped-in-warm-start": ("convkb", CONVKB | {"warm_epochs": 5}),
}
#: The function of kgc_core and its arguments, by the name that the sweep gets.
SWEEPS = {
    "tiny-distmult-sweep": (
        "sweep",
        {
            "datasets": "tiny",
            "models": ["distmult", WARM],
            "grid": {"lr": [0.01, 0.1]},
            "settings": {"dim": 4, "epochs": 2, "warm_epochs": 2},
        },
    ),
    "tiny-convkb-sweep": (
        "sweep",
        {
            "datasets": "tiny",
            "models": "convkb",
            "grid": {"layer_rate": [1, 0.5]},
            "settings": CONVKB | {"lr": 0.02},
            "seeds": 3,
        },
    ),
    "tiny-transe-tune": (
        "tune",
        {
            "dataset": "tiny",
            "model": "transe",
            "trials": 2,
            "seeds": 2,
            "settings": {"dim": 4, "epochs": 3},
        },
    ),
    "tiny-distmult-tune": (
        "tune",
        {
            "dataset": "tiny",
            "model": "distmult",
            "trials": 7,
            "at_once": 3,
            "seeds": 2,
            "space": {"lr": "0.003..0.3", "n3": [0, 0.05]},
            "settings": {"dim": 4, "epochs": 6, "batch_size": 32, "validate_every": 1},
        },
    ),
}
#: How many runs an unfinished sweep has ended when Ctrl-C comes.
INTERRUPTED_AFTER = {"tiny-convkb-sweep": 3, "tiny-distmult-tune": 4}
TRASHED = ["deleted", "tiny-convkb-sweep-layer_rate1-seed1"]
REPRODUCE = {"datasets": "tiny", "models": ["transe", "rotate"], "settings": SMALL | {"epochs": 2}}
EXPORTED = ["convkb", "inception-changed", "plug-in-warm"]
#: Runs that are trained later: further seeds of old ones, and users of an old warm start.
NEW_SEEDS = ["transe", "inception-plain", "inception-changed", "plug-in"]
NEW_WARM = {"new-convkb": ("convkb", CONVKB | {"lr": 0.05}), "new-warm": (WARM, WARMED)}
QUIET = {"device": "cpu", "progress": False}


class Killed(BaseException):
    """Ends a run without a word in its status, as the death of its process does."""


def facts(size):
    steps = {"next": [1], "skip": [2, 5], "group": [4, 8, 12]}
    return [
        (f"e{entity}", relation, f"e{(entity + step) % size}")
        for entity in range(size)
        for relation, lengths in steps.items()
        for step in lengths
    ]


def train(name, model, settings, dataset="tiny"):
    return kgc.train(dataset, model, name=name, **QUIET, **settings)


def start_sweep(name):
    function, arguments = SWEEPS[name]
    sweep = getattr(kgc, function)(**arguments, workers=1, **QUIET)
    assert sweep.name == name
    return sweep


@contextmanager
def ending_after_two_epochs(exception):
    """Save the state after every epoch, and end the next run that has trained two."""
    note_history = experiment._Experiment._note_history

    def note_then_end(self, trainer):
        note_history(self, trainer)
        if len(trainer.history) == 2:
            self.progress.write()
            raise exception

    with (
        patch.object(experiment, "SAVE_SECONDS", -1),
        patch.object(experiment._Experiment, "_note_history", note_then_end),
        suppress(exception),
    ):
        yield


@contextmanager
def interrupting_sweep(after):
    """Do a sweep's runs in this process, and press Ctrl-C in the one after so many."""
    ended = []

    def run(self, tasks, lead):
        for task in tasks:
            if len(ended) == after:
                with ending_after_two_epochs(KeyboardInterrupt):
                    workers.carry_out(task, lead, "cpu")
                raise KeyboardInterrupt
            ended.append(task)
            yield task, workers.carry_out(task, lead, "cpu")

    with patch.object(workers._Local, "run", run), suppress(KeyboardInterrupt):
        yield


def fill_home(home, elsewhere):
    os.environ["KGC_HOME"] = str(elsewhere)
    kgc.import_dataset(facts(18), "tiny-theirs")
    (theirs,) = train("received", "rotate", SMALL, "tiny-theirs").export(home / "exports", "run")

    os.environ["KGC_HOME"] = str(home)
    data = kgc.import_dataset(facts(24), "tiny")
    kgc.open_run(theirs)
    for name, (model, settings) in DONE.items():
        train(name, model, settings)
    train("deleted", "simple", SMALL)
    for name, (model, settings) in STOPPED.items():
        with ending_after_two_epochs(KeyboardInterrupt):
            train(name, model, settings)
    with ending_after_two_epochs(Killed):
        train("interrupted", "transe", SMALL | {"seed": 5})
    create_run(data, "convkb", "quick", CONVKB | {"lr": 0.01}, "queued")
    for name in SWEEPS:
        with interrupting_sweep(INTERRUPTED_AFTER.get(name)):
            start_sweep(name)
    kgc.reproduce(**REPRODUCE, workers=1, **QUIET)
    for name in TRASHED:
        kgc.load_run(name).delete()
    for name in EXPORTED:
        kgc.load_run(name).export(home / "exports", "run")


def pack(home):
    with zipfile.ZipFile(HERE / "home.zip", "w") as archive:
        for path in sorted(home.rglob("*")):
            name = path.relative_to(home).as_posix()
            if path.is_file() and path.suffix != ".lock" and not name.startswith("cache/"):
                content = path.read_bytes()
                assert str(home.parent).encode() not in content, name
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 9)


@contextmanager
def fresh_home():
    with tempfile.TemporaryDirectory() as home, zipfile.ZipFile(HERE / "home.zip") as archive:
        archive.extractall(home)
        os.environ["KGC_HOME"] = home
        yield


def added_runs(before):
    return sorted(set(answers.run_names()) - set(before))


def record_answers():
    """Return what the release sees in home.zip, and reaches from it."""
    with fresh_home():
        names = answers.run_names()
        runs = {name: answers.of_run(kgc.load_run(name)) for name in names}
        expected = {
            "datasets": {name: answers.of_dataset(name) for name in ("tiny", "tiny-theirs")},
            "listings": {"runs": answers.runs_listing(), "sweeps": answers.sweeps_listing()},
            "runs": runs,
            "sweeps": {n: answers.of_sweep(kgc.load_sweep(n)) for n in [*SWEEPS, "reproduce"]},
            "trash": {name: answers.of_run(kgc.restore(name)) for name in TRASHED},
        }
    for part in ("resumed", "repeated", "new_seeds", "new_warm"):
        expected[part] = {}
    for name in [*STOPPED, "interrupted", "queued"]:
        with fresh_home():
            expected["resumed"][name] = answers.of_run(kgc.resume(name, **QUIET))
            assert not added_runs(names)
    for name, (function, arguments) in SWEEPS.items():
        with fresh_home():
            tables = answers.of_sweep(start_sweep(name))
            command = {"function": function, "arguments": arguments}
            expected["repeated"][name] = command | {"tables": tables, "added": added_runs(names)}
    expected["reproduce"] = REPRODUCE
    for name in NEW_SEEDS:
        with fresh_home():
            model, settings = DONE[name]
            train("new", model, settings | {"seed": 2})
            compared = ["new", *(old for old in DONE if old.removesuffix("-seed1") == name)]
            expected["new_seeds"][name] = {
                "model": model,
                "settings": settings | {"seed": 2},
                "compared": compared,
                "table": answers.comparison(compared),
            }
    for name, (model, settings) in NEW_WARM.items():
        with fresh_home():
            run = answers.of_run(train(name, model, settings))
            assert added_runs(names) == [name]
            expected["new_warm"][name] = {"model": model, "settings": settings, "run": run}
    return expected


def as_json(expected):
    """Return JSON with one line for each run, sweep or other entry."""
    parts = []
    for part, entries in expected.items():
        lines = [f"{json.dumps(name)}: {json.dumps(entry)}" for name, entry in entries.items()]
        parts.append(f'"{part}": {{\n' + ",\n".join(lines) + "\n}")
    return "{\n" + ",\n".join(parts) + "\n}\n"


if __name__ == "__main__":
    release = Path(sys.argv[1]).resolve()
    wanted = {"PYTHONPATH": f"{release}{os.pathsep}{HERE}", "OMP_NUM_THREADS": "1"}
    if any(os.environ.get(name) != value for name, value in wanted.items()):
        command = [sys.executable, HERE / "build_home.py", release]
        sys.exit(subprocess.run(command, cwd=release, env=os.environ | wanted).returncode)

    # Imported only now, when the path leads to the release.
    import answers

    import kgc_core as kgc
    from kgc_core.api import create_run
    from kgc_core.jobs.sweeps import workers
    from kgc_core.runs import experiment

    assert Path(kgc.__file__).is_relative_to(release)
    os.environ["KGC_MODELS"] = answers.PLUG_INS
    warnings.filterwarnings("ignore", "This run is no")
    with tempfile.TemporaryDirectory() as scratch:
        fill_home(Path(scratch, "home"), Path(scratch, "elsewhere"))
        pack(Path(scratch, "home"))
    (HERE / "expected.json").write_text(as_json(record_answers()), "utf-8")
