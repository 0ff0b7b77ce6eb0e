import re
import subprocess
import sys

import pytest

import kgc_core
from kgc_core.cli import main
from kgc_core.cli.commands import build_parser

NAMES = [name for name in build_parser() if not name.startswith("-")]


def modules_after(code):
    script = f"import sys\n{code}\nprint(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    return set(done.stdout.splitlines()[-1].decode().split())


def test_no_help_loads_a_slow_library():
    modules = modules_after(f"""
from kgc_core.cli import main
assert main(["--help"]) == 0
for name in {NAMES}:
    assert main([name, "--help"]) == 0""")
    assert "cyclopts" in modules
    assert not {"torch", "pandas", "numpy", "pydantic", "streamlit"} & modules


def test_only_help_loads_rich():
    modules = modules_after("""
from kgc_core.cli import main, parse
assert main(["--version"]) == 0
parse(["import", "facts.csv", "--preview", "--header", "--json"])""")
    assert "cyclopts" in modules
    assert "rich" not in modules


def test_version(capsys):
    assert main(["--version"]) == 0
    assert capsys.readouterr().out == f"{kgc_core.__version__}\n"


@pytest.mark.parametrize("words", [[], ["--help"], ["-h"]])
def test_the_overview_lists_every_command(capsys, words):
    assert main(words) == 0
    listed = re.findall(r"^  ([a-z-]+)  +[A-Z]", capsys.readouterr().out, re.MULTILINE)
    assert listed == [*NAMES, "--version"]
    assert {"import", "open", "empty-trash"} <= set(listed)


@pytest.mark.parametrize("name", NAMES)
def test_help_shows_no_flags_or_defaults_that_say_nothing(capsys, name):
    assert main([name, "--help"]) == 0
    text = capsys.readouterr().out
    assert text.startswith(f"Usage: kgc {name}")
    assert set(re.findall(r"--(?:no|empty)-\w+", text)) <= {"--no-header", "--no-quotes"}
    assert not re.search(r"default:\s+(None|False|\(|\[)|:\n\n", text)


def test_help_takes_defaults_from_the_signature(capsys):
    assert main(["tune", "world", "-h"]) == 0
    assert re.search(r"--trials N +how many in all; default: 20\n", capsys.readouterr().out)
