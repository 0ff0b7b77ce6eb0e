"""The home that the release at b7e74ec left, and what that release answered; see build_home.py."""

import json
import zipfile
from pathlib import Path

import pytest

HERE = Path(__file__).parent
EXPECTED = json.loads((HERE / "expected.json").read_text("utf-8"))
QUIET = {"device": "cpu", "progress": False}
#: Processors round differently, and training carries that further than scoring does.
SCORING_TOLERANCE, TRAINING_TOLERANCE = 1e-4, 2e-3


def unpack_home(home):
    with zipfile.ZipFile(HERE / "home.zip") as archive:
        archive.extractall(home)


def assert_same(found, expected, tolerance=SCORING_TOLERANCE, where="it"):
    """Compare JSON values. A newer version may add keys, such as settings or columns."""
    if isinstance(expected, dict):
        assert isinstance(found, dict), where
        assert not expected.keys() - found.keys(), f"{where} lacks keys"
        for key, value in expected.items():
            assert_same(found[key], value, tolerance, f"{where}[{key!r}]")
    elif isinstance(expected, list):
        assert isinstance(found, list), where
        assert len(found) == len(expected), f"{where} is {found}, not {expected}"
        for index, value in enumerate(expected):
            assert_same(found[index], value, tolerance, f"{where}[{index}]")
    elif isinstance(expected, float) and "['settings']" not in where:
        assert found == pytest.approx(expected, rel=tolerance, abs=tolerance), where
    else:
        assert found == expected, where


def assert_trained_alike(found, expected):
    assert_same(found, expected, TRAINING_TOLERANCE)


def file_contents(folder):
    """Return each file's bytes by its path, but for locks and caches."""
    paths = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*")}
    return {
        name: path.read_bytes()
        for name, path in paths.items()
        if path.is_file() and path.suffix != ".lock" and not name.startswith("cache/")
    }
