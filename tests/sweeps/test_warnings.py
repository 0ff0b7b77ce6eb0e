"""The warning for a setting that has no effect in any run of a sweep."""

import linecache
import warnings

import pytest

import kgc_core as kgc
from kgc_core.cli import main
from tests.helpers import TINY

pytestmark = [
    pytest.mark.usefixtures("here"),
    pytest.mark.filterwarnings("error:The setting .* has no effect"),
]

SETTINGS = TINY | {"epochs": 1, "negatives": 1}
GRID = {"datasets": "world", "models": "transe", "progress": False}
SEARCH = {"trials": 1, "seeds": 1, "progress": False}


def origin(caught):
    """Return the source line that the only warning points at."""
    (warning,) = caught
    return linecache.getline(warning.filename, warning.lineno).strip()


def test_a_grid_warns_once_at_the_callers_line():
    with pytest.warns(UserWarning, match="temperature has no effect") as caught:
        kgc.sweep(**GRID, settings=SETTINGS, grid={"temperature": [1, 2]})
    assert origin(caught).startswith("kgc.sweep(**GRID")


def test_a_search_warns_at_the_callers_line():
    with pytest.warns(UserWarning, match="smoothing has no effect") as caught:
        kgc.tune("world", "transe", settings=SETTINGS | {"smoothing": 0.1}, **SEARCH)
    assert origin(caught).startswith("kgc.tune(")


def test_a_setting_that_matters_in_some_run_draws_no_warning():
    settings = SETTINGS | {"temperature": 2}
    losses = {"loss": ["margin", "adversarial"]}
    assert len(kgc.sweep(**GRID, settings=settings, grid=losses).runs()) == 2
    assert len(kgc.tune("world", "transe", settings=settings, space=losses, **SEARCH).trials()) == 1


def test_a_search_judges_by_its_space_where_the_preset_lies_outside():
    settings = SETTINGS | {"margin": 2}
    with pytest.warns(UserWarning, match="margin has no effect"):
        kgc.tune("world", "transe", settings=settings, space={"loss": "softplus"}, **SEARCH)


@pytest.mark.parametrize(
    ("flags", "warned"),
    [
        ("--models frequency transe --set temperature=2", ["temperature"]),
        ("--models frequency --seeds 3", ["seed"]),
        ("--models frequency transe --seeds 3 --set epochs=2", []),
    ],
)
def test_a_dry_run_warns_too(flags, warned, capsys):
    warnings.simplefilter("always", UserWarning)
    assert main(["sweep", "--datasets", "world", *flags.split(), "--dry-run"]) == 0
    lines = [line for line in capsys.readouterr().err.splitlines() if "has no effect" in line]
    assert len(lines) == len(warned)
    assert all(f"The setting {key} " in line for key, line in zip(warned, lines, strict=True))
