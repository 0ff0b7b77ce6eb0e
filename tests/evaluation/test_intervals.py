import numpy as np
import pytest
from scipy import stats

from kgc_core.evaluation.intervals import interval


def test_it_agrees_with_scipy_when_facts_have_one_or_two_queries():
    generator = np.random.default_rng(1)
    fact = np.concatenate([np.arange(300), np.arange(120)])
    values = generator.exponential(size=300)[fact] + generator.normal(0, 0.1, len(fact))
    sums, sizes = np.bincount(fact, values), np.bincount(fact)
    expected = stats.bootstrap(
        (sums, sizes),
        lambda s, n, axis: s.sum(axis) / n.sum(axis),
        paired=True,
        method="percentile",
        rng=0,
    ).confidence_interval
    assert interval(values[:, None], fact)[:, 0] == pytest.approx(expected, abs=0.015)


def test_a_facts_two_queries_are_drawn_together():
    values = np.random.default_rng(0).random((200, 1))
    facts = np.arange(200)
    twice = interval(np.tile(values, (2, 1)), np.tile(facts, 2))
    assert twice == pytest.approx(interval(values, facts))
    opposed = interval(np.concatenate([values, 1 - values]), np.tile(facts, 2))
    assert opposed == pytest.approx(0.5)


def test_it_covers_the_true_mean_about_95_times_in_100():
    ranks = np.random.default_rng(0).integers(1, 6, (150, 400))
    low, high = interval(1 / ranks, np.arange(150))
    truth = np.mean(1 / np.arange(1, 6))
    assert 0.91 < np.mean((low < truth) & (truth < high)) < 0.98


def test_too_few_facts_get_no_interval():
    assert np.isnan(interval(np.ones((18, 3)), np.arange(18) // 2)).all()
