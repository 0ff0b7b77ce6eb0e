"""Work that the release began goes on to the result that the release reaches."""

import pytest

import kgc_core as kgc
from tests.released import answers
from tests.released.release import EXPECTED, QUIET, assert_trained_alike, file_contents

pytestmark = pytest.mark.usefixtures("old_home")


def added_runs():
    return sorted(set(answers.run_names()) - EXPECTED["runs"].keys())


def files_of_done_runs(home):
    done = {name for name, run in EXPECTED["runs"].items() if run["status"] == "done"}
    contents = file_contents(home / "runs")
    return {path: content for path, content in contents.items() if path.split("/")[0] in done}


@pytest.mark.parametrize("name", EXPECTED["resumed"])
def test_an_unfinished_run_resumes(name):
    run = kgc.resume(name, **QUIET)
    assert_trained_alike(answers.of_run(kgc.load_run(name)), EXPECTED["resumed"][name])
    assert added_runs() == []
    # Starting again would give the same result, and only the log tells the two apart.
    log = (run.path / "log.txt").read_text("utf-8")
    assert [log.count(f"Epoch {epoch}:") for epoch in (1, 2, 3, 4)] == [1, 1, 1, 1]


@pytest.mark.parametrize("name", EXPECTED["repeated"])
def test_a_sweeps_command_keeps_its_name_and_trains_only_what_is_missing(name, home):
    expected = EXPECTED["repeated"][name]
    before = files_of_done_runs(home)
    sweep = getattr(kgc, expected["function"])(**expected["arguments"], workers=1, **QUIET)
    assert sweep.name == name
    assert added_runs() == expected["added"]
    assert files_of_done_runs(home) == before
    assert answers.sweeps_listing()["name"] == EXPECTED["listings"]["sweeps"]["name"]
    assert_trained_alike(answers.of_sweep(kgc.load_sweep(name)), expected["tables"])


def test_a_grid_starts_again_from_its_name():
    name = "tiny-distmult-sweep"
    sweep = kgc.sweep(name, workers=1, **QUIET)
    assert (sweep.name, added_runs()) == (name, [])
    assert_trained_alike(answers.of_sweep(sweep), EXPECTED["sweeps"][name])


def test_a_reproduction_has_nothing_left_to_train():
    table = kgc.reproduce(**EXPECTED["reproduce"], workers=1, **QUIET).table()
    assert added_runs() == []
    assert answers.sweeps_listing()["name"] == EXPECTED["listings"]["sweeps"]["name"]
    stored = EXPECTED["sweeps"]["reproduce"]["runs"]
    assert_trained_alike(answers.columns(table), {"run": stored["run"], "mrr": stored["mrr"]})


@pytest.mark.parametrize("name", EXPECTED["new_warm"])
def test_a_new_run_starts_from_the_old_warm_start(name):
    expected = EXPECTED["new_warm"][name]
    run = kgc.train("tiny", expected["model"], name=name, **QUIET, **expected["settings"])
    assert added_runs() == [name]
    assert_trained_alike(answers.of_run(run), expected["run"])


@pytest.mark.parametrize("name", EXPECTED["new_seeds"])
def test_old_and_new_seeds_are_one_row_in_a_comparison(name):
    expected = EXPECTED["new_seeds"][name]
    kgc.train("tiny", expected["model"], name="new", **QUIET, **expected["settings"])
    table = answers.comparison(expected["compared"])
    assert max(table["seeds"]) == len(expected["compared"])
    assert_trained_alike(table, expected["table"])


def test_a_setting_that_format_1_omits_still_tells_two_recipes_apart():
    expected = EXPECTED["new_seeds"]["inception-plain"]
    settings = expected["settings"] | {"n3": 0.01}
    kgc.train("tiny", expected["model"], name="new", **QUIET, **settings)
    assert max(answers.comparison(expected["compared"])["seeds"]) == 1
