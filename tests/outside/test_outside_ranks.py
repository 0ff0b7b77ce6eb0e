import numpy as np
import pandas as pd
import pytest

import kgc_core as kgc
from kgc_core.evaluation.metrics import TIE_RULES
from kgc_core.results.tables import WRITERS
from tests.helpers import dataset_of
from tests.outside.toy import COUNTS, QUERY, assert_hand_counts, assert_refused, ranks


def assert_same_metrics(one, other):
    for rule in TIE_RULES:
        expected = other.evaluate("side", rule)
        pd.testing.assert_frame_equal(one.evaluate("side", rule)[list(expected)], expected)


def test_our_own_exports_round_trip(tmp_path):
    ours = kgc.load_run("world-convkb-ties")
    for path in ours.export(tmp_path, "ranks"):
        assert_same_metrics(kgc.add_run("world", path.name, ranks=path), ours)


def test_so_does_that_of_a_sampled_run():
    ours = kgc.train("world", "frequency", test_sample=50, progress=False)
    theirs = kgc.add_run("world", "theirs", ranks=ours.ranks())
    assert theirs.sampled
    assert_same_metrics(theirs, ours)
    with pytest.raises(kgc.KgcError, match="lacks 3,512 of the 3,562"):
        kgc.add_run("world", "other", ranks=ours.ranks()[[*QUERY, "rank"]])


@pytest.mark.parametrize("ending", WRITERS)
def test_ids_stay_text_in_every_format(tmp_path, ending):
    data = dataset_of(["007 r 7", "7 r NA", "-1 r 007"], test=["007 r NA", "-1 r 7"])
    table = data.test.assign(head_rank=[1, 2], tail_rank=[3, 1])
    path = tmp_path / f"ranks.{ending}"
    path.write_bytes(WRITERS[ending](table))
    found = kgc.add_run(data, "theirs", ranks=path).ranks().set_index(["head", "side"])["rank"]
    expected = {("007", "head"): 1, ("-1", "head"): 2, ("007", "tail"): 3, ("-1", "tail"): 1}
    assert found.to_dict() == expected


def test_optimistic_and_pessimistic_ranks_tell_the_ties(toy):
    best = COUNTS["better"] + 1.0
    long = COUNTS[QUERY].assign(optimistic=best, pessimistic=best + COUNTS["tied"])
    assert_hand_counts(kgc.add_run(toy, "long", ranks=long[::-1].rename(columns=str.title)))
    wide = long.pivot(index=QUERY[:3], columns="side")
    wide.columns = [f"{side}_{figure}" for figure, side in wide.columns]
    run = kgc.add_run(toy, "wide", ranks=wide)
    assert_hand_counts(run)
    assert run.evaluate()["tie_rate"][0] == pytest.approx(1 / 3)
    with pytest.raises(kgc.KgcError, match="do not tell where a query's own entity"):
        run.evaluate(remove_own=True)
    with pytest.raises(kgc.KgcError, match="no scores to show"):
        run.profiles()


def test_one_rank_a_query_tells_nothing_of_ties(toy):
    run = kgc.add_run(toy, "theirs", ranks=ranks())
    table = run.evaluate()
    assert table["mrr"][0] == pytest.approx((1 / 5 + 1 + 1 / 2 + 1 / 3 + 1 / 2 + 1) / 6)
    assert table[["tie_rate", "mean_ties"]].isna().all(axis=None)
    assert "do not tell how many" in " ".join(table.attrs["notes"])
    with pytest.warns(UserWarning, match="do not tell how many"):
        compared = kgc.compare([run], by="relation")
    assert compared["tie_rate"].isna().tolist() == (compared["run"] == "theirs").tolist()
    for variant in ({"ties": "top"}, {"ties": "bottom"}, {"remove_own": True}):
        with pytest.raises(kgc.KgcError, match="data do not tell"):
            run.evaluate(**variant)
        with pytest.raises(kgc.KgcError, match="data do not tell"):
            kgc.compare([run], **variant)


def test_half_ranks_are_kept_and_their_effect_is_said(toy, tmp_path):
    run = kgc.add_run(toy, "theirs", ranks=ranks([5, 1, 1.5, 3, 2, 1]))
    for path in run.export(tmp_path, "ranks"):
        table = kgc.add_run(toy, path.name, ranks=path).evaluate()
        assert table["mr"][0] == 13.5 / 6
        assert np.isnan(table["tie_rate"][0])
        assert "MRR 0.6306, where the mean of 1/rank is 0.6167" in table.attrs["notes"][-1]


def changed(**cells):
    table = ranks().astype(object)
    table.loc[1, list(cells)] = list(cells.values())
    return table


SECOND = r"; the first is for the tail of \(a, r, d\)\."


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (ranks()[:3], r"lacks 3 of the 6 .* \(\?, r, c\) with the answer a"),
        (pd.concat([ranks(), ranks()[1:3]]), f"2 rows for a query that an earlier row has{SECOND}"),
        (changed(tail="b"), r"1 row whose fact is not in the test split.*\(a, r, b\)"),
        (changed(relation="q"), r"1 row with an id that toy does not have.*\(a, q, d\)"),
        (changed(side="both"), "neither head nor tail; the first has 'both'"),
        (changed(rank="n/a"), f"1 row whose 'rank' is not a number{SECOND}"),
        (changed(rank=None), "not a number"),
        (changed(rank=np.inf), "not a number"),
        (changed(rank=1.25), "neither whole nor ends in .5"),
        (changed(rank=-3), f"below 1{SECOND}$"),
        (ranks([4, 0, 1, 2, 1, 0]), "2 rows with a rank below 1.*count from 0, add 1"),
        (
            changed(rank=4),
            f"above the number of candidates{SECOND} It has the rank 4 of 3.*filtered",
        ),
        (COUNTS.assign(tied=-1), "6 rows whose worst rank is better"),
        (COUNTS.assign(tied=0.5), "not a whole number"),
        (COUNTS.assign(rank=1), "2 rows whose rank contradicts"),
        (ranks().drop(columns="side"), 'needs the columns.*It has "head"'),
        (COUNTS[QUERY[:3]].assign(tail_rank=1), "needs the columns"),
        (ranks()[:0], "has no rows"),
        (np.ones(6), "a table that names each fact"),
    ],
)
def test_refusals(toy, table, message):
    assert_refused(toy, message, ranks=table)


@pytest.mark.parametrize("text", ["", "head,relation,tail,side,rank\n"])
def test_a_file_without_rows(toy, tmp_path, text):
    (tmp_path / "ranks.csv").write_text(text)
    assert_refused(toy, "ranks.csv has no rows", ranks=tmp_path / "ranks.csv")


def test_lost_leading_zeros_are_pointed_out():
    data = dataset_of(["001 r 002", "002 r 003"], test=["001 r 003"])
    table = pd.DataFrame([{"head": 1, "relation": "r", "tail": 3, "head_rank": 1, "tail_rank": 1}])
    assert_refused(data, "lost their leading zeros", ranks=table)
