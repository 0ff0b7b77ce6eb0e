"""What the app keeps between reruns is never stale, and is computed once."""

from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import torch

from kgc_core.inference import completions
from kgc_core.inference.completions import Query
from kgc_core.methods.presets import resolve
from kgc_core.ui import caches
from tests.helpers import TINY, train_tiny

QUERY = Query(0, 0, None)


def scores(run):
    return caches.scores(run, QUERY, on_progress=lambda *_: None)


def test_a_new_run_under_a_deleted_ones_name_gets_its_own_results():
    first = train_tiny(name="mine")
    old_scores, old_counts = scores(first), caches.result(first).counts
    first.delete()
    second = train_tiny(name="mine", seed=1)
    assert not torch.equal(scores(second), old_scores)
    assert not caches.result(second).counts.equals(old_counts)
    assert caches.result(second).counts["better"].equals(second.counts()["better"])


def test_tabs_that_ask_the_same_at_once_share_one_computation(monkeypatch):
    run = train_tiny()
    computed = Mock(side_effect=completions.query_scores)
    monkeypatch.setattr(completions, "query_scores", computed)
    with ThreadPoolExecutor(4) as tabs:
        results = list(tabs.map(scores, [run] * 8))
    assert computed.call_count == 1
    assert all(result is results[0] for result in results)


def test_a_time_estimate_is_kept_for_its_recipe_and_the_machines_load(world, monkeypatch):
    monkeypatch.setattr(caches.psutil, "cpu_percent", lambda interval: 0)
    short, long = (resolve(world, "transe", "quick", TINY | {"epochs": n}) for n in (1, 10**6))
    first = caches.time_estimate(world, short, True, False)
    assert caches.time_estimate(world, short, True, False) is first
    assert caches.time_estimate(world, short, True, True) is not first
    assert 0 < first.training < caches.time_estimate(world, long, True, False).training


def test_a_time_estimate_waits_until_the_machine_is_quiet(world, monkeypatch):
    loads = iter([90, 60, 5, 99])
    monkeypatch.setattr(caches.psutil, "cpu_percent", lambda interval: next(loads))
    monkeypatch.setattr(caches, "estimate", lambda *_: list(loads))
    recipe = resolve(world, "transe", "quick", {})
    assert caches.time_estimate.__wrapped__(world, recipe, True, busy=False) == [99]


def test_beside_a_job_a_time_estimate_takes_one_thread(world, monkeypatch):
    monkeypatch.setattr(caches, "_THREADS", 3)
    threads = Mock()
    monkeypatch.setattr(torch, "set_num_threads", threads)
    monkeypatch.setattr(caches, "estimate", lambda *_: threads.call_args.args)
    recipe = resolve(world, "transe", "quick", {})
    assert caches.time_estimate.__wrapped__(world, recipe, True, busy=True) == (1,)
    assert threads.call_args.args == (3,)
