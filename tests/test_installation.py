"""Installed outside the checkout. Dependencies are borrowed, so nothing is downloaded."""

import json
import shutil
import site
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
from playwright.sync_api import expect

from benchmarks.browser import free_port, running_app
from tests.browsing import browser_page
from tests.helpers import ROOT


def run(*command, cwd):
    return subprocess.check_output(list(map(str, command)), cwd=cwd, text=True)


@pytest.fixture
def repository(tmp_path):
    """The files that git would hand out, as they are now."""
    if not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    copy = tmp_path / "repository"
    for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    identity = [
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.com",
        "-c",
        "commit.gpgsign=false",
    ]
    for command in (["init"], ["add", "."], [*identity, "commit", "-m", "Copy"]):
        run("git", *command, cwd=copy)
    return copy


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_app_and_the_shipped_runs_work_when_installed(repository, tmp_path, home, source):
    if source == "wheel":
        run(sys.executable, "-m", "build", "--no-isolation", "-o", tmp_path, cwd=repository)
        (requirement,) = tmp_path.glob("*.whl")
    else:
        requirement = f"git+{repository.as_uri()}"
    environment = tmp_path / "environment"
    venv.create(environment)
    paths = sysconfig.get_paths("venv", {"base": environment, "platbase": environment})
    Path(paths["purelib"], "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    python, kgc = Path(paths["scripts"], "python"), Path(paths["scripts"], "kgc")
    offline = ["--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed"]
    run(python, "-m", "pip", "install", *offline, requirement, cwd=tmp_path)
    repository.rename(tmp_path / "gone")

    where = run(python, "-c", "import kgc_core.files as f; print(f.EXAMPLES)", cwd=tmp_path)
    assert Path(where.strip()).is_relative_to(environment)
    query = ["--head", "Lisbon", "--relation", "pays_in", "--json"]
    answers = json.loads(run(kgc, "predict", "world-reinceptione", *query, cwd=tmp_path))
    assert answers[0]["entity"] == "Euro (EUR)"
    port = free_port()
    with running_app([kgc, "app"], port, tmp_path), browser_page() as page:
        page.goto(f"http://127.0.0.1:{port}/embeddings")
        expect(page.get_by_text("UMAP with cosine distance")).to_be_visible()
        expect(page.get_by_test_id("stSidebarNav")).to_have_count(0)  # so the config was found
