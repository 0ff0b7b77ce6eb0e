import inspect
import shlex
from dataclasses import asdict, is_dataclass
from pathlib import Path

import pytest

from kgc_core.cli import main
from kgc_core.cli.parsing import parse


def arguments(words):
    """Return what the command would be called with, the groups of flags taken apart."""
    call = parse(words)
    bound = inspect.signature(call.func).bind(*call.args, **call.keywords)
    bound.apply_defaults()
    found = {}
    for name, value in bound.arguments.items():
        found |= asdict(value) if is_dataclass(value) else {name: value}
    return found


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("train w m --set a=1 own_negative=-1", {"settings": ["a=1", "own_negative=-1"]}),
        ("train w m --set a=1 --name x --set b=2", {"settings": ["a=1", "b=2"], "name": "x"}),
        ("train --set=a=1 w m", {"settings": ["a=1"], "dataset": "w", "model": "m"}),
        ("train --json w --preset paper m", {"as_json": True, "preset": "paper", "model": "m"}),
        ("train --set a=1 -- w -m", {"settings": ["a=1"], "model": "-m"}),
        ("train w m --pre paper --min=2", {"preset": "paper", "minutes": "2"}),
        ("predict r --top 3 --top -5 --json --json", {"top": -5, "as_json": True}),
        ("predict r --head=-x --tail=--help", {"head": "-x", "tail": "--help"}),
        ("compare a b --by category side", {"runs": ["a", "b"], "by": ["category", "side"]}),
        ("sweep --grid lr=0.1 0.01 dim=8", {"grid": ["lr=0.1", "0.01", "dim=8"], "source": None}),
        ("sweep miao --seeds 1 2 --dry", {"seeds": [1, 2], "source": "miao", "dry_run": True}),
        ("sweep --seeds 1 2 --seeds 3", {"seeds": [3]}),
        ("tune w m --workers 2 --device cpu", {"workers": 2, "device": "cpu", "threads": 1}),
        ("reproduce --seeds 2 links ties", {"seeds": 2, "parts": ["links", "ties"]}),
        ("import a", {"header": None, "quotes": None, "sheets": None}),
        ("import --header true --no-quotes", {"header": True, "quotes": False, "files": ["true"]}),
        ("import a --header --no-header", {"header": False}),
        ("import --sheet x --sheet y a b", {"sheets": ["x", "y"], "files": ["a", "b"]}),
        ("import --names x a --name n", {"names": ["x"], "files": ["a"], "name": "n"}),
        ("import a --min-weight -.5 --delimiter -", {"min_weight": -0.5, "delimiter": "-"}),
        ("score r f -o new.csv", {"output": Path("new.csv")}),
        ("score -onew.csv r f", {"output": Path("new.csv"), "file": "f"}),
        ("app", {"read_only": None, "streamlit_flags": ()}),
        ("app --read-only --port 1", {"read_only": [], "port": 1}),
        ("app --read-only a b", {"read_only": ["a", "b"]}),
        ("app --read-only a --read-only b", {"read_only": ["b"]}),
        ("app --server.address localhost", {"address": "localhost", "streamlit_flags": ()}),
        (
            "app --read-only --server.headless true --port 1 --theme.base=dark -- x",
            {
                "read_only": [],
                "streamlit_flags": ("--server.headless", "true", "--theme.base=dark", "--", "x"),
            },
        ),
    ],
)
def test_forms_of_a_command_line(line, expected):
    found = arguments(shlex.split(line))
    assert {name: found[name] for name in expected} == expected


@pytest.mark.parametrize(
    "text",
    [
        *["007", "1e3", "-1", "true", "none", "null", "", " ", "-", "-1 (number)", "--a b"],
        *["[a]", '["a"]', "[]", "{a}", '{"a": 1}', "@file", "a,b", "a=b", "train", "[bold]é[/]"],
    ],
)
def test_text_stays_text(text):
    found = arguments(["import", text, text, "--name", text, "--relation", text, "--sheet", text])
    assert (found["files"], found["sheets"]) == ([text, text], [text])
    assert (found["name"], found["relation"]) == (text, text)
    found = arguments(["evaluate", text, "--by", text, text, f"--ties={text}"])
    assert (found["run"], found["by"], found["ties"]) == (text, [text, text], text)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--json", "kgc: unrecognized arguments: --json (see kgc --help)"),
        ("tune world", "kgc tune: MODEL is required (see kgc tune --help)"),
        ("compare --json", "RUN is required"),
        ("train world transe --epochs 5", "--epochs; settings are written --set KEY=VALUE"),
        ("train world transe epochs=5", "epochs=5; settings are written --set KEY=VALUE"),
        ("sweep world transe", "transe; write --datasets D ... --models M"),
        ("train world transe --set", "--set needs a value"),
        ("predict r --head --json", "--head needs a value"),
        ("predict r --top 2.5", "--top takes a whole number, not '2.5'"),
        ("sweep --seeds 1 [/b]", "--seeds takes a whole number, not '[/b]'"),
        ("import a --min-weight none", "--min-weight takes a number, not 'none'"),
        ("runs [red]:smile:", "unrecognized arguments: [red]:smile:"),
        ("runs --json=[/b]", "[/b]"),
        ("runs --no-json", "unrecognized arguments: --no-json"),
        ("evaluate r --empty-by", "unrecognized arguments: --empty-by"),
        ("predict r --he x", "unrecognized arguments: --he"),
        ("compare a --csv --latex", "--latex is not allowed with --csv"),
        ("discover r -o a.csv --json", "--json is not allowed with -o"),
        ("app --read-only --writable", "--writable is not allowed with --read-only"),
    ],
)
def test_a_usage_error_is_one_line_and_exit_code_2(capsys, line, message):
    assert main(line.split()) == 2
    out, err = capsys.readouterr()
    assert message in err
    assert (out, err.count("\n")) == ("", 1)


def test_ctrl_c_says_how_to_go_on(monkeypatch, capsys):
    def interrupt(*args, **kwargs):
        raise KeyboardInterrupt

    monkeypatch.setattr("kgc_core.api.training.finish", interrupt)
    assert main(["train", "world", "transe", "--name", "mine"]) == 130
    assert capsys.readouterr().err.endswith("To go on: kgc resume mine\nStopped.\n")
