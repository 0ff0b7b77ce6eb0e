"""Starting the Streamlit server."""

from streamlit import net_util
from streamlit.web import cli

from kgc_core.files import APP_ROOT


def keep_offline() -> None:
    """Streamlit asks a web service for this machine's address when a foreign page calls on it."""
    net_util.get_external_ip = net_util.get_internal_ip = lambda: None  # type: ignore[assignment]


def serve(flags: list[str]) -> None:
    """The same as `streamlit run app.py FLAGS`, wherever the package is installed."""
    keep_offline()
    cli.main(["run", str(APP_ROOT / "app.py"), *flags], prog_name="streamlit")
