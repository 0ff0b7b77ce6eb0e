"""Starting the Streamlit server, and deciding what its visitors may do."""

import os
import socket
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from ipaddress import ip_address
from threading import Thread

import psutil
import streamlit as st

from kgc_core import access
from kgc_core.errors import KgcError
from kgc_core.files import APP_ROOT
from kgc_core.runs import store
from kgc_core.ui import admission, internals, process


def is_loopback(address: str | None) -> bool:
    """Return whether only this computer can reach the address. None means every address."""
    with suppress(ValueError):
        return ip_address(address or "").is_loopback
    return address == "localhost"


def settle_access() -> None:
    """Close this process to all but the owner's browser, however the server was started.

    A server that other computers can reach is read-only unless told otherwise.
    """
    if not internals.is_serving():
        return
    access.admit_only(admission.is_admitted)
    if not is_loopback(st.get_option("server.address")) and not os.environ.get(access.READ_ONLY):
        os.environ[access.READ_ONLY] = "1"
    if not access.read_only_mode():
        admission.print_link_once()


def _own_addresses() -> list[str]:
    """Return this computer's IPv4 addresses."""
    return [
        entry.address
        for interface in psutil.net_if_addrs().values()
        for entry in interface
        if entry.family == socket.AF_INET
    ]


def _open_app(plain_address: str) -> None:
    """Open the app in a browser: by the owner's link, unless the app is read-only."""
    settle_access()
    if access.read_only_mode():
        admission.open_in_background(plain_address)
        return
    with suppress(KgcError):  # the link is printed as well
        admission.open_browser(admission.owners_link())


def serve(
    flags: Sequence[str],
    address: str | None,
    host_names: Sequence[str],
    shared: Sequence[str] | None,
    writable: bool,
) -> None:
    """Do what `streamlit run app.py FLAGS` does.

    With a list of `shared` runs, even an empty one, the app is read-only.
    """
    process.configure()
    if shared is not None:
        names = ",".join(store.find_folder(name).name for name in shared)
        os.environ |= {access.READ_ONLY: "1", access.SHARED_RUNS: names}
    elif writable:
        os.environ[access.READ_ONLY] = "0"
    hosts = ["localhost", "127.0.0.1", *host_names]
    if address is not None:
        flags = ["--server.address", address, *flags]
    if address:
        hosts.append(address)
    if address is not None and not is_loopback(address):
        name = socket.gethostname()
        hosts += [name, f"{name}.local", *_own_addresses()]
        print(f"Anyone who can reach this computer can look. Its names: {', '.join(hosts[2:])}")
    internals.call_when_listening(settle_access)
    internals.replace_browser_opening(_open_app)
    Thread(target=import_module, args=["torch"], daemon=True).start()  # while the browser opens
    allowed = [f"--server.allowedHosts={host}" for host in hosts]
    internals.run_command(["run", str(APP_ROOT / "app.py"), *allowed, *flags])
