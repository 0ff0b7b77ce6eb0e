"""What pages show to a browser that has not been admitted."""

import pytest

import kgc_core as kgc
from kgc_core import access
from kgc_core.jobs.submit import submit_training
from kgc_core.ui.shell import PAGES
from tests.helpers import TINY, own_dataset, train_tiny
from tests.pages.driving import as_visitor, click, open_page, said


def everything_sent(app):
    """Return all that the browser gets, including options, charts and the bytes of tables."""
    protos = [getattr(element, "proto", None) for element in app]
    parts = [proto.SerializeToString() for proto in protos if proto is not None]
    return b"".join(parts).decode(errors="ignore")


def unlock_buttons(app):
    return [button for button in app.main.button if button.label == "Unlock"]


def test_nothing_private_reaches_a_visitor_after_the_owner_has_filled_the_caches(
    world, monkeypatch
):
    facts = "secret-" + own_dataset().facts
    data = kgc.import_dataset(facts[["head", "relation", "tail"]], "secret-graph")
    kgc.train(data, "complex", name="secret-run", dim=4, epochs=1, progress=False)
    train_tiny(name="secret-trash").delete()
    submit_training(world, "transe", "quick", TINY, "secret-job")
    kgc.sweep(
        datasets=["world"], models=["distmult"], settings=TINY, name="secret-sweep", workers=1
    )
    link = {"dataset": "secret-graph", "run": "secret-run", "sweep": "secret-sweep"}
    for name in ("Train", "Query", "Embeddings", "Sweeps"):
        assert "secret" in everything_sent(open_page(name, **link))

    as_visitor(monkeypatch)
    near_misses = {param: value.replace("secret", "secre") for param, value in link.items()}
    for name in PAGES:
        assert "secret" not in everything_sent(open_page(name, **near_misses)), name
    for name in ("Query", "Embeddings", "Sweeps"):
        sent = everything_sent(open_page(name, **link))
        for given in link.values():  # which the menu's links may repeat
            sent = sent.replace(given, "")
        assert "secret" not in sent, name
        assert "private, or gone" in sent


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("Import", {}),
        ("Train", {}),
        ("Dataset", {"dataset": "umls"}),
        ("Query", {"dataset": "umls"}),
        ("Ties", {"run": "mine"}),
    ],
)
def test_what_is_locked_has_a_way_in_but_not_in_read_only_mode(name, params, monkeypatch):
    assert not unlock_buttons(open_page(name, **params))
    as_visitor(monkeypatch)
    assert unlock_buttons(open_page(name, **params))
    monkeypatch.setenv(access.READ_ONLY, "1")
    app = open_page(name, **params)
    assert "Unlock" not in [button.label for button in app.button]
    assert "Read-only" in said(app.sidebar.caption)


def test_without_a_screen_the_dialog_says_where_the_link_is(monkeypatch):
    as_visitor(monkeypatch)
    monkeypatch.setenv("SSH_CONNECTION", "from afar")
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"):
        monkeypatch.delenv(name, raising=False)
    app = open_page("Import")
    click(app, "Unlock")
    assert "printed in the terminal" in said(app.markdown)
    assert "app.key" in said(app.markdown)
    assert "Open it in my browser" not in [button.label for button in app.button]
