"""Pages through AppTest. A page that draws nothing raises nothing, so look at what is drawn."""

import json

from streamlit.testing.v1 import AppTest

import kgc_core as kgc
from kgc_core import access
from kgc_core.ui.shell import PAGES
from tests.helpers import ROOT


def checked(app):
    """Return the app, after checking that its page raised no exception."""
    assert not app.exception, app.exception[0].message
    return app


def open_page(name, **params):
    app = AppTest.from_file(str(ROOT / "app.py"), default_timeout=120).switch_page(PAGES[name][0])
    app.query_params.update(params)
    return checked(app.run())


def as_visitor(monkeypatch):
    """Let pages run as in a browser that has not been admitted."""
    monkeypatch.setattr(access, "_is_owner", lambda: False)


def widget(app, kind, label):
    return next(found for found in getattr(app, kind) if found.label.replace("\\", "") == label)


def change(app, kind, label, value):
    checked(widget(app, kind, label).set_value(value).run())


def click(app, label):
    checked(widget(app, "button", label).click().run())


def charts(app):
    """Return the traces of each chart on the page."""
    return [json.loads(chart.proto.spec)["data"] for chart in app.get("plotly_chart")]


def said(elements):
    """Return the elements' texts, joined and without Markdown's escapes."""
    return " ".join(element.value for element in elements).replace("\\", "")


def own_runs():
    return kgc.runs_table().query("not shipped")
