import numpy as np
import pytest
from scipy.stats import ttest_ind

import kgc_core as kgc
from kgc_core.results.comparison import MACRO, MICRO, Comparison
from tests.helpers import train_tiny

SEEDS = ["world-convkb", "world-filters-16-0-0-seed1", "world-filters-16-0-0-seed2"]


def result(name="world-transe", **columns):
    """A shipped result, perhaps with other counts."""
    real = kgc.load_run("world-transe").result()
    record = real.record.model_copy(update={"model": name})
    return real._replace(name=name, record=record, counts=real.counts.assign(**columns))


@pytest.mark.parametrize("by", [None, "relation", ["category", "side"], "degree", "answer_degree"])
def test_a_runs_rows_are_its_own_metrics_inside_their_intervals(by):
    table = kgc.compare(["world-convkb-ties", "world-complex"], by, "bottom")
    own = kgc.load_run("world-convkb-ties").evaluate(by, "bottom")
    rows = table[table["run"] == "world-convkb-ties"][: len(own)]
    for column in ("mrr", "mr", "hits@10", "tie_rate", "queries"):
        np.testing.assert_allclose(rows[column], own[column])
    rows = rows.dropna(subset="mrr_low")
    assert ((rows["mrr_low"] < rows["mrr"]) & (rows["mrr"] < rows["mrr_high"])).all()


def test_degree_bands_by_hand():
    counts = kgc.load_run("world-transe").counts()
    table = kgc.load_run("world-transe").evaluate("degree").set_index("degree")
    assert table.loc["6-10", "queries"] == counts["degree"].between(6, 10).sum()
    assert table["queries"].sum() == len(counts)


def test_micro_and_macro_means():
    run = kgc.load_run("world-transe")
    table = kgc.compare([run], "relation").set_index(["run", "relation"])["mrr"]
    assert table[run.name, MICRO] == pytest.approx(run.evaluate()["mrr"][0])
    assert table[run.name, MACRO] == pytest.approx(run.evaluate("relation")["mrr"].mean())


def test_runs_that_differ_only_in_their_seed_get_a_mean_and_a_spread():
    table = kgc.compare([*SEEDS, "world-mf-convkb"]).set_index("run")
    each = [kgc.load_run(name).evaluate()["mrr"][0] for name in SEEDS]
    mean = table.loc["world-convkb (mean of 3 seeds)"]
    assert [mean["mrr"], mean["mrr_sd"]] == pytest.approx([np.mean(each), np.std(each, ddof=1)])
    assert list(table["seeds"]) == [1, 1, 1, 1, 3, 1, 1]
    paired = kgc.compare([*SEEDS, "world-mf-convkb"], paired=True)
    assert paired["difference"][0] == pytest.approx(np.mean(each) - table["mrr"]["world-mf-convkb"])


def test_a_gap_that_the_seeds_disagree_on_is_noise():
    sets = [[f"world-filters-{mix}-seed{seed}" for seed in range(3)] for mix in ("0-8-8", "0-16-0")]
    peer = ttest_ind(*([kgc.load_run(n).evaluate()["mrr"][0] for n in names] for names in sets))
    low, high = peer.confidence_interval()
    row = kgc.compare(sets[0] + sets[1], paired=True).iloc[0]
    assert row["better"] == "noise"
    assert low - 0.002 < row["difference_low"] < low < high < row["difference_high"] < high + 0.002


def test_counts_of_another_run_are_refused():
    run, other = train_tiny(), train_tiny(seed=1)
    (run.path / "counts.parquet").write_bytes((other.path / "counts.parquet").read_bytes())
    with pytest.raises(kgc.KgcError, match="holds other results"):
        run.evaluate()


@pytest.mark.parametrize("metric", ["mrr", "mr"])
def test_paired_differences_mark_flips_noise_and_small_groups(metric):
    counts = result().counts
    relation, coin = counts["relation"], np.arange(len(counts)) % 2
    one = result(
        "one", tied=0, better=np.select([relation == "near", relation == "borders"], [0, 5], coin)
    )
    other = result(
        "other", tied=0, better=np.where(relation.isin(["near", "borders"]), 2, 1 - coin)
    )
    table = Comparison([one, other]).paired("one", "other", "relation", metric=metric)
    verdicts = table.set_index("relation")[["better", "flips"]].apply(tuple, axis=1)
    assert verdicts["near"] == ("one", False)
    assert verdicts["borders"] == ("other", True)
    assert verdicts["pays_in"] == ("noise", False)
    assert verdicts["written_in"] == ("too few facts", False)


def test_a_sample_is_paired_query_by_query_and_flagged():
    whole, sample = train_tiny(test_sample=0), train_tiny(test_sample=60)
    with pytest.warns(UserWarning, match="60 queries that they share"):
        table = kgc.compare([whole, sample], paired=True)
    assert table[["queries", "difference_low", "difference_high"]].to_numpy().tolist() == [
        [60, 0, 0]
    ]
    assert table["first_mrr"][0] != whole.evaluate()["mrr"][0]


def test_the_order_of_the_rows_does_not_matter():
    shuffled = result("shuffled")
    shuffled = shuffled._replace(counts=shuffled.counts.sample(frac=1, random_state=0))
    comparison = Comparison([result(), shuffled])
    assert comparison.caveats == []
    assert comparison.paired("world-transe", "shuffled")["difference_high"][0] == 0


def test_another_protocol_is_flagged_and_nothing_in_common_is_refused():
    fewer = result("fewer", candidates=result().counts["candidates"] - 1)
    assert "from the protocol" in Comparison([result(), fewer]).caveats[0]
    with pytest.raises(kgc.KgcError, match="no test query in common"):
        Comparison([result(), result("elsewhere", head="x")])
    umls = fewer._replace(record=fewer.record.model_copy(update={"dataset": "umls"}))
    with pytest.raises(kgc.KgcError, match="umls and world"):
        Comparison([result(), umls])


def seed_one(start=(), model="convkb", **settings):
    """The shipped ConvKB's second seed, perhaps with another recipe."""
    real = kgc.load_run(SEEDS[1]).result()
    old = real.record
    (parent,) = old.parents
    changes = {
        "model": model,
        "settings": old.settings | settings,
        "parents": [parent.model_copy(update={"settings": parent.settings | dict(start)})],
    }
    return real._replace(record=old.model_copy(update=changes))


@pytest.mark.parametrize(
    ("changes", "alike"),
    [
        ({}, True),
        ({"warm_preset": "quick"}, True),  # another way to ask for the same start
        ({"model": "mf-convkb"}, True),
        ({"layer_rate": 2.0}, False),
        ({"start": {"lr": 0.5}}, False),
    ],
)
def test_seeds_are_grouped_by_what_they_were_trained_with(changes, alike):
    comparison = Comparison([kgc.load_run(SEEDS[0]).result(), seed_one(**changes)])
    assert ("world-convkb (mean of 2 seeds)" in comparison.entries) == alike
