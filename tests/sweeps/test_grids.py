import json
import statistics

import numpy as np
import pandas as pd
import pytest
import torch

import kgc_core as kgc
from kgc_core import access
from kgc_core.api.sweeping import plan_sweep
from kgc_core.cli import main
from kgc_core.evaluation.metrics import METRICS
from kgc_core.jobs.sweeps import workers
from kgc_core.jobs.sweeps.grid import most_bytes
from kgc_core.jobs.sweeps.search import Tuner
from kgc_core.jobs.sweeps.spec import Search
from kgc_core.jobs.sweeps.workers import Resources, _warm_starts_first
from kgc_core.methods.estimate import memory_needed
from kgc_core.methods.presets import resolve
from kgc_core.papers.filters import table_4_mixes
from kgc_core.results.sweep_tables import over_seeds
from kgc_core.runs import sweeps
from kgc_core.training import devices
from tests.helpers import TINY, as_flags, own_dataset, train_tiny

pytestmark = pytest.mark.usefixtures("here")


def own_runs():
    return kgc.runs_table().query("not shipped")


def sweep(**more):
    given = {"datasets": "world", "models": "transe", "settings": TINY, "progress": False}
    return kgc.sweep(**given | more)


def test_a_grid_makes_the_runs_that_train_would_and_reports_their_means():
    result = sweep(grid={"lr": [0.1, 0.001]}, seeds=3)
    table = result.table().set_index("settings")
    assert len(own_runs()) == 6
    for rate in (0.1, 0.001):
        runs = [train_tiny(lr=rate, seed=seed, negatives=1) for seed in range(3)]
        figures = {
            "mrr": [run.evaluate()["mrr"][0] for run in runs],
            "valid": [run.history["valid_mrr"].max() for run in runs],
        }
        for name, values in figures.items():
            row = table.loc[f"lr={rate}"]
            assert row[name] == pytest.approx(statistics.mean(values))
            assert row[f"{name}_sd"] == pytest.approx(statistics.stdev(values))
    assert kgc.load_sweep(result.name).table().equals(result.table())


def test_what_is_done_is_skipped_whatever_its_name_and_a_deleted_run_comes_back():
    earlier = train_tiny(name="by-hand", seed=1, negatives=1)
    first = sweep(seeds=2).runs()
    assert first["run"][1] == earlier.name
    logs = {name: (kgc.load_run(name).path / "log.txt").read_text() for name in first["run"]}
    more = sweep(seeds=3)
    assert list(kgc.sweeps_table()["name"]) == [more.name, "filter-shapes", "papers"]
    assert len(own_runs()) == 3
    assert logs == {name: (kgc.load_run(name).path / "log.txt").read_text() for name in logs}
    assert main(["delete", first["run"][0]]) == 0
    assert list(more.runs()["status"]) == ["not started", "done", "done"]
    assert (
        sweep(source=more.name, datasets=None, models=None, settings=None).runs()["mrr"][0]
        == first["mrr"][0]
    )


def test_each_seed_has_one_warm_start_and_those_go_first():
    given = {"models": ["convkb", "mf-convkb"], "seeds": 2, "grid": {"lr": [0.01, 0.02]}}
    settings = TINY | {"warm_epochs": 2, "epochs": 1, "negatives": 1}
    tasks = plan_sweep(None, None, given | {"datasets": "world", "set": settings})[1]
    ordered = _warm_starts_first(sorted(tasks, key=lambda task: task.point.seed))
    assert [task.point.seed for task in ordered[:2]] == [0, 1]
    runs = [kgc.load_run(name) for name in sweep(**given, settings=settings).runs()["run"]]
    starts = {(run.settings["seed"], run.folder.state().warm_start) for run in runs}
    assert (len(runs), len(starts), len(own_runs())) == (8, 2, 10)
    assert all(kgc.load_run(name).settings["seed"] == seed for seed, name in starts)


def test_valid_chooses_whatever_test_says_and_a_lucky_single_seed_does_not():
    rows = [("a", 0.5, 0.9), ("a", 0.5, 0.9), ("b", 0.6, 0.1), ("b", 0.6, 0.1), ("c", 0.9, 0.9)]
    by_run = pd.DataFrame([*rows, ("c", 0.95, None)], columns=["settings", "valid", "mrr"])
    by_run = by_run.assign(dataset="d", model="m", sampled=False, status=["done"] * 5 + ["stopped"])
    table = over_seeds(by_run.assign(**dict.fromkeys(METRICS[1:], 0.0)))
    assert list(table["chosen"]) == [False, True, False]
    assert table.iloc[2][["seeds", "planned", "valid"]].tolist() == [1, 2, 0.9]


def test_selecting_by_hits_at_10_picks_the_epoch_and_the_settings():
    settings = {"dim": 4, "epochs": 12, "validate_every": 1, "patience": 0, "select_by": "hits@10"}
    result = sweep(
        datasets=own_dataset().name, settings=settings, grid={"lr": [0.3, 0.03]}, seeds=2
    )
    differs = []
    for row in result.runs().itertuples():
        run = kgc.load_run(row.run)
        history = run.history
        best = run.folder.state().best_epoch
        assert (row.valid, best) == (
            history["valid_hits10"].max(),
            history["valid_hits10"].argmax() + 1,
        )
        differs.append(best != history["valid_mrr"].argmax() + 1)
    assert (result.metric, any(differs)) == ("hits@10", True)


def test_a_failed_run_fails_the_command_and_no_other_run(capsys):
    flags = ["--datasets", "world", "--models", "distmult", "--grid", "lr=0.1", "1e30", "--json"]
    assert main(["sweep", *flags, *as_flags(TINY | {"negatives": 2})]) == 1
    out, err = capsys.readouterr()
    assert [run["status"] for run in json.loads(out)["runs"]] == ["done", "failed"]
    assert "diverged" in err
    assert "1 of the sweep's runs did not finish" in err


def test_a_file_saved_by_notepad_means_what_the_flags_do(tmp_path, capsys):
    text = """
datasets = "World"
models = ["transe", "MF-ConvKB"]
seeds = [3, 5]
[set]
epochs = 2
[grid]
lr = [0.1, 1e-2, 0.10]
filters = [4, [2, 1, 1]]
"""
    path = tmp_path / "Größe 1.toml"
    path.write_text(text, "utf-8-sig", newline="\r\n")
    flags = "--datasets world --models transe mf-convkb --seeds 3 5 --set epochs=2 --grid"
    plans = []
    for words in ([str(path)], [*flags.split(), "lr=0.1,0.01", "filters=4", "2,1,1"]):
        assert main(["sweep", *words, "--dry-run", "--json"]) == 0
        plans.append(json.loads(capsys.readouterr().out))
    assert plans[0] == plans[1]
    assert [row["settings"] for row in plans[0]][1:4] == [
        "lr=0.01",
        "lr=0.1 filters=4",
        "lr=0.1 filters=2,1,1",
    ]
    assert plan_sweep(path, None, {})[0].name == "Grosse-1"


def test_the_papers_grids_hold_their_values_and_their_winners(benchmarks):
    record, runs = plan_sweep("miao", None, {"datasets": "fb15k-237"})
    assert record.metric == "hits@10"
    rates = [p.settings["lr"] for p in record.points if p.model != "transe"]
    assert rates == [1e-3, 1e-4, 5e-5, 5e-6, 1e-5, 1e-6, 1e-7, 5e-8]
    data = kgc.load_dataset("fb15k-237")
    for model in ("transe", "mf-convkb", "dp-convkb"):
        assert resolve(data, model, "paper", {"select_by": "hits@10"}) in [r.recipe for r in runs]
    record, runs = plan_sweep("xie", None, {"datasets": "fb15k-237"})
    assert (record.metric, len(runs)) == ("mrr", 4 * 4 * 3 * 5 * 3)
    assert resolve(data, "reinceptione", "paper", {}) in [run.recipe for run in runs]


def test_flags_narrow_a_shipped_grid():
    given = {"datasets": "world", "models": "dp-convkb", "grid": {"lr": [0.1]}, "set": {"dim": 8}}
    with pytest.raises(kgc.KgcError, match="No part of this sweep"):
        plan_sweep("miao", None, given | {"models": "complex"})
    _, (only,) = plan_sweep("miao", None, given)
    assert (only.recipe.parsed.options.dim, only.recipe.parsed.training.lr, only.preset) == (
        8,
        0.1,
        "paper",
    )


def test_the_filter_study_is_a_sweep_whose_runs_ship(world):
    shipped = sweeps.load("filter-shapes")
    planned, _ = plan_sweep("filter-shapes", None, {})
    assert shipped == planned
    mixes = dict.fromkeys(tuple(point.settings["filters"]) for point in shipped.points)
    assert list(mixes) == table_4_mixes((8, 4, 4), 50, equal_size=True)
    assert set(kgc.sweep("filter-shapes", progress=False).table()["seeds"]) == {3}
    assert own_runs().empty


TOP = "datasets = 'world'\nmodels = 'transe'\n"
WORLD = "--datasets world --models transe"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("sweep", "needs datasets and models"),
        ("sweep maio", "did you mean 'miao'"),
        ("sweep gone.toml", "Cannot use gone.toml"),
        (f"sweep {WORLD} --grid lrr=1", "did you mean 'lr'"),
        (f"sweep {WORLD} --grid lr=0.1 fast", "lr=fast is not valid"),
        (f"sweep {WORLD} --grid lr=", "grid.lr is not valid: it is empty"),
        (f"sweep {WORLD} --grid 0.1", "Write a setting as"),
        (f"sweep {WORLD} --grid seed=1 2", "Give seeds by themselves"),
        (f"sweep {WORLD} --seeds 4 5 --set seed=2", "either a list of seeds"),
        (f"sweep {WORLD} --grid valid_sample=5 0", "not be comparable"),
        (f"sweep {WORLD} --grid lr=1 2 --set lr=3", "both fixed and in the grid"),
        (f"sweep {WORLD} --grid select_by=mrr hits@10", "same select_by"),
        (f"sweep {WORLD} --grid dim=1,2 --seeds 9999", "19,998 runs"),
        (f"sweep {WORLD} --seeds 0", "give how many"),
        (f"sweep {WORLD} --name ../up", "cannot name a sweep"),
        (f"sweep {WORLD} --workers 0", "number of workers"),
        (f"sweep {WORLD} --device cuda:7", "no cuda:7 device"),
        ("tune world transe --space lr=1..0.1", "the lower first"),
        ("tune world transe --space seed=1 2", "cannot be searched"),
        ("tune world transe --space lr=0.1..1 --set lr=1", "it is fixed"),
        ("tune world transe --trials 0", "trials is not valid"),
        ("tune world transe --set all_facts=true", "needs validation facts"),
        ("tune world transe --name filter-shapes", "different sweep"),
        ("sweeps filter-shapes --forget", "ships with"),
    ],
)
def test_a_mistake_is_one_plain_line_and_starts_nothing(words, message, capsys, home):
    assert main(words.split()) == 1
    out, err = capsys.readouterr()
    assert message in err
    assert (out, err.count("\n"), home.exists()) == ("", 1, False)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lr = [0.1, 0.2]", r"go under \[set\] or \[grid\]"),
        ("model = 'transe'", "did you mean 'models'"),
        ("seeds = [1, 2", "not a TOML file"),
        ("seeds = 1.5", "seeds is not valid"),
        ("[part]", r"as \[\[part"),
        (f"{TOP}[set]\nseeds = 3", "put it above"),
        (f"{TOP}[set]\nlr = [1, 2]", "belongs in the grid"),
        ("grid = 3", "grid is not valid"),
    ],
)
def test_a_mistake_in_a_file_is_named(text, message, tmp_path):
    path = tmp_path / "grid.toml"
    path.write_text(text)
    with pytest.raises(kgc.KgcError, match=message):
        kgc.sweep(path)


def test_one_coordinator_at_a_time_and_read_only_shows_and_starts_none(monkeypatch):
    name = sweep().name
    with sweeps.claim(name), pytest.raises(kgc.KgcError, match="running already"):
        sweep()
    monkeypatch.setenv(access.READ_ONLY, "1")
    assert list(kgc.sweeps_table()["name"]) == ["filter-shapes", "papers"]
    with pytest.raises(kgc.KgcError, match="read-only"):
        sweep()


def test_a_damaged_sweep_is_listed_and_can_be_forgotten_while_its_runs_stay():
    name = sweep().name
    sweeps.paths()[name].write_text("[")
    assert kgc.sweeps_table()["kind"][0] == "unreadable"
    with pytest.raises(kgc.KgcError, match="damaged"):
        kgc.load_sweep(name)
    assert main(["sweeps", name, "--forget"]) == 0
    assert (len(kgc.sweeps_table()), len(own_runs())) == (2, 1)


def test_every_gpu_gets_a_process_and_cpu_processes_fit_the_memory(monkeypatch):
    assert Resources(device="cpu").local_devices(10**15) == ["cpu"]
    monkeypatch.setattr(devices, "cuda_devices", lambda: [f"cuda:{index}" for index in range(4)])
    monkeypatch.setattr(devices, "trial_fault", lambda name: "too old" if name == "cuda:3" else "")
    monkeypatch.setattr(workers, "choose_device", lambda name: torch.device(name or "cuda"))
    assert Resources().local_devices(0) == ["cuda:0", "cuda:1", "cuda:2"]
    assert Resources(workers=4).local_devices(0) == ["cuda:0", "cuda:1", "cuda:2", "cuda:0"]
    assert Resources(device="cuda:1").local_devices(0) == ["cuda:1"]
    for usual in ("cuda:2", "cpu"):  # as when KGC_DEVICE names one
        monkeypatch.setattr(workers, "choose_device", lambda _, name=usual: torch.device(name))
        assert set(Resources().local_devices(0)) == {usual}


@pytest.mark.parametrize(
    "given",
    [
        {"models": "complex", "grid": {"softmax_sample": [0, 64]}},
        {"models": "complex", "grid": {"softmax_sample": [64, 0]}},
        {"models": "transe", "grid": {"near_negatives": [500, 0]}},
        {"models": ["rescal", "distmult"], "set": {"dim": 64, "batch_size": 64}},
        {"models": ["transr", "transh"], "set": {"dim": 64, "batch_size": 64, "negatives": 2}},
    ],
)
def test_workers_are_counted_by_the_largest_run_wherever_it_stands(given, world):
    runs = plan_sweep(None, None, given | {"datasets": "world"})[1]
    sizes = [memory_needed(world, planned.recipe) for planned in runs]
    assert most_bytes(runs) == max(sizes) > min(sizes)


def test_a_search_s_workers_are_counted_by_its_largest_trial(world):
    space = {"dim": ["8..2000"], "batch_size": [4096, 16], "lr": ["0.01..0.1"]}
    tuner = Tuner(Search(dataset="world", model="complex", trials=1, space=space), None)
    largest = resolve(world, "complex", "quick", {"dim": 2000, "batch_size": 4096})
    assert tuner.most_bytes() == memory_needed(world, largest)


def test_a_grid_extends_the_sweep_that_it_contains_and_replaces_no_other():
    names = [sweep(seeds=seeds).name for seeds in (1, 2, 1, 2)]
    assert names == ["world-transe-sweep"] * 2 + ["world-transe-sweep-2", "world-transe-sweep"]


def test_from_python_arrays_are_lists_and_a_wrong_keyword_is_named():
    result = sweep(grid={"lr": np.logspace(-2, -1, 2)}, settings=TINY | {"seed": 42})
    assert result.runs()[["settings", "seed"]].to_numpy().tolist() == [
        ["lr=0.01", 42],
        ["lr=0.1", 42],
    ]
    with pytest.raises(kgc.KgcError, match="did you mean 'datasets'"):
        kgc.sweep(dataset="world")
