from kgc_core.training.presets import resolve
from kgc_core.ui import caches


def test_a_time_estimate_waits_until_the_machine_is_quiet(world, monkeypatch):
    loads = iter([90, 60, 5, 99])
    monkeypatch.setattr(caches.psutil, "cpu_percent", lambda interval: next(loads))
    monkeypatch.setattr(caches, "estimate", lambda *_: list(loads))
    recipe = resolve(world, "transe", "quick", {})
    assert caches.forecast.__wrapped__(world, recipe, True, busy=False) == [99]
