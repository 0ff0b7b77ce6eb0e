"""An aided run's figures say so."""

import json

import pytest

import kgc_core as kgc
from kgc_core.api.sweeps import Sweep
from kgc_core.cli import main
from kgc_core.jobs.sweeps.grid import plan, record_of
from kgc_core.jobs.sweeps.spec import Grid
from kgc_core.methods.aids import aids_of
from kgc_core.methods.recipe import Recipe
from kgc_core.results.sweep_tables import with_spread
from tests.aids.toy import MODEL, train
from tests.pages.driving import open_page, said, widget


@pytest.mark.parametrize(
    ("settings", "dataset", "label"),
    [
        ({"hide": "facts", "text": False, "folds": 1, "linked_negative": 0.0}, "world", ""),
        ({"linked_negative": 9.0}, "umls", "uses the split"),
        ({"hide": "pairs", "text": True}, "umls", "uses the split, uses text"),
        ({"folds": 0}, "umls", "carried-over weights"),
        ({"folds": 0}, "wn18rr", "carried-over weights that have seen this graph"),
    ],
)
def test_labels_follow_from_settings(settings, dataset, label):
    assert aids_of(Recipe(model="any", revision=1, settings=settings), dataset) == label


def test_commands_exports_and_sweeps_say_so(capsys):
    train("plain")
    assert main(["train", "toy", MODEL, "--name", "read", "--set", "text=true"]) == 0
    assert "uses text" in capsys.readouterr().out
    for command in ("runs", "evaluate read", "compare plain read", "compare plain read --paired"):
        assert main(command.split()) == 0
        assert "uses text" in capsys.readouterr().out
    assert "aids" not in kgc.load_run("plain").evaluate()
    both = train("both", with_run="read")
    assert both.aids == "uses text, uses another run"
    for kind in ("ranks", "tables"):
        for name, make in both.files()[kind].items():
            assert name.endswith("parquet") or both.aids.encode() in make()

    grid = Grid(datasets=["toy"], models=[MODEL], grid={"with_run": ["", "read"]})
    table = with_spread(Sweep(record_of(grid, plan(grid), "grid")).table(), "mrr")
    assert table[["aids", "seeds"]].to_numpy().tolist() == [["", "1"], [both.aids, "1"]]


def test_pages_say_so_and_offer_the_runs_that_can_be_used():
    train("plain")
    train("both", with_run="plain")
    app = open_page("Compare", dataset="toy", run=["plain", "both"])
    assert "both (uses another run)" in widget(app, "multiselect", "Runs").options
    axis = json.loads(app.get("plotly_chart")[0].proto.spec)["layout"]["yaxis"]
    assert "both<br><i>uses another run</i>" in axis["ticktext"]
    app = open_page("Train", dataset="toy", model=MODEL, run="both")
    assert widget(app, "selectbox", "with_run").options == ["none", "plain"]
    assert "(uses another run)" in said(app.success)
