"""The real app in a real browser, both on this machine."""

import os
import shutil
import socket
import subprocess
from contextlib import contextmanager, suppress

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.helpers import wait_until

expect.set_options(timeout=120_000)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def running_app(command, port, cwd):
    def listening():
        assert process.poll() is None, "the server has ended"
        with suppress(OSError), socket.create_connection(("127.0.0.1", port), 1):
            return True

    flags = ["--server.port", str(port), "--server.headless", "true"]
    with subprocess.Popen([*command, *flags], cwd=cwd) as process:
        try:
            wait_until(listening)
            yield process
        finally:
            process.kill()


@contextmanager
def browser_page():
    """Any request that would leave this machine is stopped, and fails the test."""
    names = [os.environ.get("KGC_TEST_BROWSER", "chromium"), "chromium-browser", "google-chrome"]
    program = next(filter(None, map(shutil.which, names)), None)
    if not program:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Chromium on the PATH")
    outside = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        page.set_default_timeout(120_000)
        page.route(
            lambda url: not url.startswith("http://127.0.0.1:"),
            lambda route: (outside.append(route.request.url), route.abort()),
        )
        yield page
        browser.close()
    assert outside == []
