"""The command that starts the app."""

from importlib import import_module
from typing import Annotated

from cyclopts import Group, Parameter

from kgc_core.cli.flags import LAST_USE_COUNTS, about, at_most_one, one, several

_ACCESS = Group("What visitors may do", validator=at_most_one, sort_key=1)


def app(
    *streamlit_flags: Annotated[
        str,
        about("other flags, such as --server.headless true, go to streamlit run"),
        Parameter(allow_leading_hyphen=True),
    ],
    port: Annotated[int | None, one("PORT", "default: 8501, or the next free one")] = None,
    address: Annotated[
        str | None,
        one("ADDRESS", "where to listen; default: 127.0.0.1, which is this computer only"),
        Parameter(alias="--server.address"),
    ] = None,
    host_name: Annotated[
        list[str] | None, several("NAME", "a further name that visitors may use for it")
    ] = None,
    read_only: Annotated[
        list[str] | None,
        about("change nothing, and show only the shipped runs and these; the default off loopback"),
        Parameter(metavar="[RUN ...]", consume_multiple=True, group=_ACCESS),
        LAST_USE_COUNTS,
    ] = None,
    writable: Annotated[
        bool, about("let the owner's link work off loopback too", group=_ACCESS)
    ] = False,
) -> None:
    """Open the app in a browser."""
    serve = import_module("kgc_core.ui.server").serve  # the import rules keep ui and cli apart
    port_flags = ["--server.port", str(port)] if port else []
    serve([*port_flags, *streamlit_flags], address, host_name or [], read_only, writable)
