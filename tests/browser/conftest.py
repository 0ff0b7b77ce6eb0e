import pytest

from benchmarks.browser import free_port, running_app
from tests.browsing import STREAMLIT, browser_page
from tests.helpers import ROOT


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    """One server with only the shipped runs, for the journeys that change nothing."""
    port = free_port()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KGC_HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("KGC_DATA_MIRROR", str(tmp_path_factory.mktemp("mirror")))
        with running_app(STREAMLIT, port, ROOT):
            yield f"http://127.0.0.1:{port}"


@pytest.fixture
def page():
    with browser_page() as opened:
        yield opened
