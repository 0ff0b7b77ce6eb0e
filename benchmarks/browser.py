"""The real app in a real browser, both on this machine."""

import os
import shutil
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO
from urllib.parse import urlsplit

from playwright.sync_api import Page

from kgc_core import files
from kgc_core.ui import owner_key

TIMEOUT_SECONDS = 120

_key_files: dict[int | None, Path] = {}  # of the running apps, by port

# A very quick rerun may never be painted as running. It is then counted, late, by the server's
# message `script_finished`, which ends in the bytes 48 and 0.
_COUNT_RERUNS = """
window.reruns = 0;
new MutationObserver(changes => {
  for (const change of changes)
    if (['running', 'rerunRequested'].includes(change.oldValue)
        && change.target.dataset.testScriptState === 'notRunning')
      window.reruns++;
}).observe(document, {
  subtree: true, attributeOldValue: true, attributeFilter: ['data-test-script-state']
});
window.WebSocket = class extends WebSocket {
  constructor(...parts) {
    super(...parts);
    this.addEventListener('message', ({data}) => {
      if (new Uint8Array(data).slice(-2).join() !== '48,0') return;
      const before = window.reruns;
      setTimeout(() => {
        if (window.reruns === before
            && document.querySelector('[data-test-script-state=notRunning]'))
          window.reruns++;
      }, 500);
    });
  }
};
"""
_DRAWN = """before => window.reruns > before
  && document.querySelector('[data-test-script-state=notRunning]')
  && !document.querySelector('[data-testid=stSkeleton]')
  && [...document.querySelectorAll('.stPlotlyChart')].every(
       chart => !chart.offsetParent || chart.querySelector('.main-svg .infolayer'))"""


def find_chromium() -> str | None:
    """Return the path of an installed Chromium, or None."""
    names = [os.environ.get("KGC_TEST_BROWSER", "chromium"), "chromium-browser", "google-chrome"]
    return next(filter(None, map(shutil.which, names)), None)


def free_port() -> int:
    """Return a loopback port that nothing listens on."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def _wait_until_listening(process: "subprocess.Popen[bytes]", port: int) -> None:
    while process.poll() is None:
        with suppress(OSError), socket.create_connection(("127.0.0.1", port), 1):
            return
        time.sleep(0.02)
    raise RuntimeError("The server has ended.")


@contextmanager
def running_app(
    command: Sequence[str | Path],
    port: int,
    cwd: Path,
    output: IO[str] | None = None,
    headless: bool = True,
) -> Iterator[int]:
    """Start the app, and yield its process id once it listens."""
    _key_files.pop(port, None)
    if "--read-only" not in command:
        _key_files[port] = files.key_file()
    flags = ["--server.port", str(port), "--server.headless", str(headless).lower()]
    with subprocess.Popen(
        [*command, *flags], cwd=cwd, stdout=output or subprocess.DEVNULL
    ) as process:
        try:
            _wait_until_listening(process, port)
            yield process.pid
        finally:
            process.kill()


def prepare(page: Page) -> Page:
    """Return the page, set up to count the reruns of the script, as `drawn` needs."""
    page.set_default_timeout(1000 * TIMEOUT_SECONDS)
    page.add_init_script(_COUNT_RERUNS)
    return page


def drawn(page: Page, reruns_before: int = 0) -> None:
    """Wait until the page's script has run and its charts are on the screen."""
    page.wait_for_function(_DRAWN, arg=reruns_before, polling=20)
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")


def visit(page: Page, address: str, as_owner: bool = True) -> None:
    """Open the address, by default in a browser that has been admitted before."""
    key_file = _key_files.get(urlsplit(address).port)
    if as_owner and key_file:
        key = owner_key.load(key_file)
        socket_address = f"http://{urlsplit(address).netloc}/_stcore/stream"
        page.context.add_cookies(
            [{"name": key.cookie_name, "value": key.cookie_value, "url": socket_address}]
        )
    page.goto(address)
    drawn(page)


def act(page: Page, action: Callable[[], object]) -> float:
    """Do the action, and return the seconds until the page has been drawn again."""
    before = page.evaluate("window.reruns")
    start = time.perf_counter()
    action()
    drawn(page, before)
    return time.perf_counter() - start


def type_into(page: Page, label: str, text: str) -> float:
    """Enter a text in a field, and return the seconds until the page is drawn."""
    field = page.get_by_label(label, exact=True)
    field.fill(text)
    return act(page, lambda: field.press("Enter"))


def choose(page: Page, label: str, option: str) -> float:
    """Choose an option in a select box, and return the seconds until the page is drawn."""
    box = page.get_by_role("combobox", name=label, exact=True)
    box.click()
    box.fill(option)
    wanted = page.get_by_role("option", name=option, exact=True)
    wanted.wait_for()
    seconds = act(page, lambda: wanted.click(force=True))
    if page.get_by_role("listbox").is_visible():  # else Escape would empty the box
        page.keyboard.press("Escape")
    return seconds


def open_tab(page: Page, name: str) -> float:
    """Open a tab, and return the seconds until the page is drawn."""
    return act(page, lambda: page.get_by_role("tab", name=name, exact=True).click(force=True))


def open_page(page: Page, name: str) -> float:
    """Follow a link in the sidebar, and return the seconds until the page is drawn."""
    link = page.get_by_test_id("stSidebar").get_by_role("link", name=name)
    return act(page, lambda: link.click(force=True))


def flip(page: Page, label: str) -> float:
    """Click a toggle or a checkbox, and return the seconds until the page is drawn."""
    return act(page, lambda: page.get_by_text(label, exact=True).click())
