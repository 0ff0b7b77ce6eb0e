"""How arguments are declared, and those that several commands share."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, get_args

from cyclopts import ArgumentCollection, Group, Parameter, Token


def _convert(hint: Any, tokens: Sequence[Token]) -> Any:
    """Return the value, or the list of values, by Python's own `str`, `int`, `float` or `Path`.

    Cyclopts would read "none" as None, though it may be an id, and round 2.5 to a whole number.
    """
    if isinstance(hint, UnionType):  # X | None
        return _convert(get_args(hint)[0], tokens)
    if item_types := get_args(hint):
        return [_convert(item_types[0], [token]) for token in tokens]
    text = tokens[0].value
    try:
        return hint(text)
    except ValueError:
        kind = "a whole number" if hint is int else "a number"
        raise ValueError(f"{tokens[0].keyword} takes {kind}, not {text!r}") from None


def _convert_last_use(hint: Any, tokens: Sequence[Token]) -> Any:
    """Return the values after the last use of a flag. Each use numbers its tokens from 0."""
    start = max(position for position, token in enumerate(tokens) if token.index == 0)
    return _convert(hint, tokens[start:])


def _default_text(default: Any) -> str:
    if isinstance(default, tuple):
        return " ".join(map(str, default))
    return str(default) if default else ""


DEFAULTS = Parameter(
    converter=_convert,
    json_list=False,
    json_dict=False,
    negative_bool=(),
    negative_iterable=(),
    allow_repeating=True,
    show_default=_default_text,
)


def about(help: str, **options: Any) -> Parameter:
    """Declare a positional argument, or a flag that takes no value."""
    return Parameter(help=help, **options)


def one(metavar: str, help: str, **options: Any) -> Parameter:
    """Declare a flag that is followed by one value."""
    return Parameter(metavar=metavar, help=help, **options)


def several(metavar: str, help: str, **options: Any) -> Parameter:
    """Declare a flag that is followed by one value or more. Using it again adds to them."""
    return Parameter(metavar=f"{metavar} ...", help=help, consume_multiple=1, **options)


LAST_USE_COUNTS = Parameter(converter=_convert_last_use)  # for `several`, in place of adding


def at_most_one(arguments: ArgumentCollection) -> None:
    """Refuse two flags of a group whose flags exclude each other."""
    given = [argument.tokens[0].keyword for argument in arguments if argument.tokens]
    if len(given) > 1:
        raise ValueError(f"{given[1]} is not allowed with {given[0]}")


DatasetName = Annotated[str, about("one of kgc datasets")]
ModelName = Annotated[str, about("one of kgc models")]
RunName = Annotated[str, about("one of kgc runs")]
On = Annotated[str | None, one("DATASET", "answer about this dataset; default: the run's own")]
Preset = Annotated[str, one("PRESET", "quick, paper or best")]
Negatives = Annotated[str | None, one("FILE", "false facts to calibrate against")]

OUTPUT = Group("Output, in place of a table", validator=at_most_one, sort_key=3)
Json = Annotated[bool, about("print JSON", name="--json", group=OUTPUT)]
Csv = Annotated[bool, about("print CSV", name="--csv", group=OUTPUT)]
Latex = Annotated[bool, about("print LaTeX", name="--latex", group=OUTPUT)]
OutputFile = Annotated[
    Path | None, one("FILE", "write a new csv, tsv, xlsx or parquet", alias="-o", group=OUTPUT)
]

READING = Group("How to read the file, where it does not say", sort_key=1)


@Parameter(name="*", group=READING)
@dataclass(frozen=True)
class Reading:
    """The flags for reading a table of facts, named as the keywords of `api.preview_import`."""

    columns: Annotated[str | None, one("HEAD,RELATION,TAIL", "by name, or by number from 1")] = None
    relation: Annotated[
        str | None, one("NAME", "the relation of all rows; --columns then takes two")
    ] = None
    type_columns: Annotated[
        str | None, one("HEAD,TAIL", "the columns with the two ends' types")
    ] = None
    types: Annotated[
        str | None, one("HEAD,TAIL", "or the type of every head, and of every tail")
    ] = None
    header: Annotated[
        bool | None, about("whether the first full row names the columns", negative="--no-header")
    ] = None
    delimiter: Annotated[
        str | None, one("DELIMITER", "tab, comma, semicolon, pipe, space, or any one character")
    ] = None
    quotes: Annotated[
        bool | None,
        about("whether quotes wrap cells, rather than being text", negative="--no-quotes"),
    ] = None
    encoding: Annotated[
        str | None, one("ENCODING", "needed unless it is UTF-8, UTF-16 or Windows-1252")
    ] = None
    sheets: Annotated[
        list[str] | None,
        one("NAME", "a sheet, or a file in an archive; may be repeated", name="--sheet"),
    ] = None


@Parameter(name="*", group=Group("Where the runs go", sort_key=2))
@dataclass(frozen=True)
class Where:
    """The flags that say where many runs are trained, named as the keywords of `kgc.sweep`."""

    scheduler: Annotated[
        str | None, one("ADDRESS", "of a Dask cluster; default: this computer")
    ] = None
    device: Annotated[
        str | None, one("DEVICE", "cpu, cuda:N or mps; default: KGC_DEVICE, every GPU, or the CPU")
    ] = None
    workers: Annotated[int | None, one("N", "runs at a time; default: one a GPU or core")] = None
    threads: Annotated[int, one("N", "CPU threads a run")] = 1


AS_THE_FILE_SAYS = Reading()
THIS_COMPUTER = Where()
