"""A run says all that it was made with. tests/released has what the last format left on disk."""

import json
import shutil

import pytest

import kgc_core as kgc
from kgc_core.methods.registry import fields_of
from tests.helpers import own_run, train_tiny


def test_every_setting_is_stored_and_so_are_the_parents():
    stored = json.loads((train_tiny("inceptione").path / "run.json").read_text())
    assert (stored["format"], stored["revision"]) == (2, 1)
    assert stored["settings"].keys() == fields_of("inceptione").keys()
    assert stored["parents"][0]["settings"].keys() == fields_of("transe").keys()


@pytest.mark.parametrize("has_checksum", [True, False])
def test_another_runs_weights_are_refused(has_checksum):
    run, other = own_run(), own_run(seed=1)
    if not has_checksum:  # as in format 1
        run.folder.update(weights_checksum=None)
    assert len(run.predict("e1", "r0")) == 10
    shutil.copy(other.path / "weights.safetensors", run.path)
    with pytest.raises(kgc.KgcError, match="weights and its results are of different runs"):
        run.predict("e1", "r0")
    assert len(run.evaluate()) == 1
