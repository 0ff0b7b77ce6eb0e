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
from kgc_core.files import APP_ROOT
from kgc_core.runs import store
from kgc_core.ui import internals


def is_loopback(address: str | None) -> bool:
    """No address means every address."""
    with suppress(ValueError):
        return ip_address(address or "").is_loopback
    return address == "localhost"


def settle_access() -> None:
    """However it was started, a server that others can reach is read-only unless told otherwise."""
    internals.keep_offline()
    exposed = internals.is_serving() and not is_loopback(st.get_option("server.address"))
    if exposed and not os.environ.get(access.READ_ONLY):
        os.environ[access.READ_ONLY] = "1"


def _own_addresses() -> list[str]:
    interfaces = psutil.net_if_addrs().values()
    return [a.address for found in interfaces for a in found if a.family == socket.AF_INET]


def serve(
    flags: Sequence[str],
    address: str | None,
    host_names: Sequence[str],
    shared: Sequence[str] | None,
    writable: bool,
) -> None:
    """Like `streamlit run app.py FLAGS`. With `shared` runs, even none, the app is read-only."""
    if shared is not None:
        names = ",".join(store.find_folder(name).name for name in shared)
        os.environ |= {access.READ_ONLY: "1", access.SHARED_RUNS: names}
    elif writable:
        os.environ[access.READ_ONLY] = "0"
    hosts = ["localhost", "127.0.0.1", *host_names]
    if address is not None:
        flags = ["--server.address", address, *flags]
        hosts += [address] * bool(address)
    if address is not None and not is_loopback(address):
        name = socket.gethostname()
        hosts += [name, f"{name}.local", *_own_addresses()]
        opened = os.environ.get(access.READ_ONLY) and not access.read_only()
        mode = "train, stop and delete runs" if opened else "look"
        print(f"Anyone who can reach this computer can {mode}. Its names: {', '.join(hosts[2:])}")
    internals.keep_offline()
    Thread(target=import_module, args=["torch"], daemon=True).start()  # while the browser opens
    allowed = [f"--server.allowedHosts={host}" for host in hosts]
    internals.run_command(["run", str(APP_ROOT / "app.py"), *allowed, *flags])
