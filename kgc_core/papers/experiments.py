"""The rows of the papers' tables, each as a model with a preset and changes to it."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

DATASETS = {"wn18rr": "WN18RR", "fb15k-237": "FB15k-237"}
#: The name of the shipped reproduction, with which its runs' names begin.
SHIPPED = "papers"
PARTS = {
    "links": "Link prediction",
    "ties": "Do ties explain 0.703 and 0.734?",
    "filters": "Do several filter shapes beat one?",
    "attention": "What does each attention add?",
    "own": "What does removing the own entity add?",
    "categories": "By relation category",
    "relations": "By relation",
    "examples": "Two examples of attention",
}
MODELS = {
    "reinceptione": "ReInceptionE",
    "inceptione": "InceptionE",
    "dp-convkb": "DP-ConvKB",
    "convkb": "ConvKB",
    "mf-convkb": "MF-ConvKB",
    "complex": "ComplEx",
    "transe": "TransE",
    "distmult": "DistMult",
    "conve": "ConvE",
    "rotate": "RotatE",
    "capse": "CapsE",
    "kbgat": "KBGAT",
}
AT_PAPER_SETTINGS = {f"{model}-paper": model for model in ("dp-convkb", "mf-convkb", "convkb")}
FILTERS = {
    "convkb": "1x3 (ConvKB)",
    "filters-2x3": "2x3",
    "filters-3x3": "3x3",
    "filters-2x3-3x3": "2x3, 3x3",
    "mf-convkb": "1x3, 2x3, 3x3 (MF-ConvKB)",
}
ATTENTIONS = {
    "inceptione": "None (InceptionE)",
    "reinceptione-global": "Global (Xie's w/o N)",
    "reinceptione-local": "Local (Xie's w/o E)",
    "reinceptione": "Both (ReInceptionE)",
    "reinceptione-query": "Both, query-dependent",
}
FILTER_SEEDS = 3

_ALSO_IN = {
    "filters": FILTERS,
    "attention": ATTENTIONS,
    "categories": ("dp-convkb", "convkb", "conve", "inceptione", "reinceptione"),
    "relations": ("dp-convkb", "convkb"),
    "examples": ("reinceptione",),
}
_SWITCHES = {
    "reinceptione-global": {"local_attention": False},
    "reinceptione-local": {"global_attention": False},
    "reinceptione-query": {"query_attention": True},
}
#: The middle rows of Miao's Table 4, by the heights of their filters.
HEIGHTS = {"filters-2x3": {2}, "filters-3x3": {3}, "filters-2x3-3x3": {2, 3}}
EXAMPLES_ON = "fb15k-237"
# The paper's settings as far as a CPU can follow them: a shorter TransE start, a few of the 200
# epochs at a higher rate, and a sample of the test queries. DP-ConvKB is narrower on WN18RR.
_SHORTENED: dict[tuple[str, bool], dict[str, Any]] = {
    ("convkb", True): {"epochs": 10, "lr": 2e-3, "test_sample": 2000},
    ("convkb", False): {"epochs": 10, "lr": 1e-4},
    ("mf-convkb", True): {"epochs": 4, "lr": 2e-3, "test_sample": 1000},
    ("mf-convkb", False): {"epochs": 10, "lr": 1e-4, "test_sample": 6000},
    ("dp-convkb", True): {"epochs": 1, "lr": 1e-5, "filters": 50, "test_sample": 100},
    ("dp-convkb", False): {"epochs": 1, "lr": 2e-5, "test_sample": 100},
}


class Row(NamedTuple):
    dataset: str
    name: str
    model: str
    preset: str
    settings: dict[str, Any]
    seeds: int
    parts: frozenset[str]


def _on(dataset: str, preset: str) -> Iterator[Row]:
    wordnet = dataset == "wn18rr"
    elsewhere = "relations" if dataset == EXAMPLES_ON else "examples"

    def row(name: str, model: str, settings: dict[str, Any], *parts: str) -> Row:
        also = [part for part, names in _ALSO_IN.items() if name in names and part != elsewhere]
        seeds = FILTER_SEEDS if name in FILTERS else 1
        return Row(dataset, name, model, preset, settings, seeds, frozenset([*parts, *also]))

    for model in MODELS:
        yield row(model, model, {}, "links", "own")
    for name, model in AT_PAPER_SETTINGS.items():
        short = _SHORTENED[model, wordnet] | {"warm_preset": "quick", "warm_epochs": 60}
        short |= {"valid_sample": 2} if model == "dp-convkb" else {}
        yield row(name, model, short if preset == "best" else {}, "ties")._replace(preset="paper")
    for name in HEIGHTS:
        yield row(name, "mf-convkb", {})
    for name, switches in _SWITCHES.items():
        yield row(name, "reinceptione", switches)


def filter_counts(row: Row, full: Sequence[int]) -> list[int]:
    """For a middle row, given MF-ConvKB's counts. The paper does not give its own.

    `paper` keeps the counts of the row's shapes. `best` shares out all the filters among them.
    """
    heights = HEIGHTS[row.name]
    each = full if row.preset == "paper" else [sum(full) // len(heights)] * 3
    return [count * (height in heights) for height, count in enumerate(each, 1)]


def rows(preset: str, datasets: Sequence[str]) -> list[Row]:
    """Every row for `best` or `paper`, the main models first."""
    return [
        row for each in zip(*(_on(name, preset) for name in datasets), strict=True) for row in each
    ]
