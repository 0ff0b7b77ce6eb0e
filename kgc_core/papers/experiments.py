"""The rows of the papers' tables, each as a model with a preset and changes to it."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

DATASETS = {"wn18rr": "WN18RR", "fb15k-237": "FB15k-237"}
#: The name of the shipped reproduction, with which its runs' names begin.
SHIPPED = "papers"
#: The parts of the report, with their titles.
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
#: By row, the model that it trains with the preset `paper`.
AT_PAPER_SETTINGS = {f"{model}-paper": model for model in ("dp-convkb", "mf-convkb", "convkb")}
#: The rows of Miao's Table 4, with their labels.
FILTERS = {
    "convkb": "1x3 (ConvKB)",
    "filters-2x3": "2x3",
    "filters-3x3": "3x3",
    "filters-2x3-3x3": "2x3, 3x3",
    "mf-convkb": "1x3, 2x3, 3x3 (MF-ConvKB)",
}
#: The rows of Xie's Table 3 and one of ours, with their labels.
ATTENTIONS = {
    "inceptione": "None (InceptionE)",
    "reinceptione-global": "Global (Xie's w/o N)",
    "reinceptione-local": "Local (Xie's w/o E)",
    "reinceptione": "Both (ReInceptionE)",
    "reinceptione-query": "Both, query-dependent",
}
FILTER_SEEDS = 3

#: By part, the rows that it shares with other parts.
_SHARED_ROWS = {
    "filters": FILTERS,
    "attention": ATTENTIONS,
    "categories": ("dp-convkb", "convkb", "conve", "inceptione", "reinceptione"),
    "relations": ("dp-convkb", "convkb"),
    "examples": ("reinceptione",),
}
_ATTENTION_ABLATIONS = {
    "reinceptione-global": {"local_attention": False},
    "reinceptione-local": {"global_attention": False},
    "reinceptione-query": {"query_attention": True},
}
#: The middle rows of Miao's Table 4, by the heights of their filters.
HEIGHTS = {"filters-2x3": {2}, "filters-3x3": {3}, "filters-2x3-3x3": {2, 3}}
#: The dataset of Xie's two examples.
EXAMPLES_ON = "fb15k-237"
# The paper's settings as far as a CPU can follow them: a shorter TransE start, a few of the 200
# epochs at a higher rate, and a sample of the test queries. DP-ConvKB is narrower on WN18RR.
# The key is the model, and whether the dataset is WN18RR.
_SHORTENED: dict[tuple[str, bool], dict[str, Any]] = {
    ("convkb", True): {"epochs": 10, "lr": 2e-3, "test_sample": 2000},
    ("convkb", False): {"epochs": 10, "lr": 1e-4},
    ("mf-convkb", True): {"epochs": 4, "lr": 2e-3, "test_sample": 1000},
    ("mf-convkb", False): {"epochs": 10, "lr": 1e-4, "test_sample": 6000},
    ("dp-convkb", True): {"epochs": 1, "lr": 1e-5, "filters": 50, "test_sample": 100},
    ("dp-convkb", False): {"epochs": 1, "lr": 2e-5, "test_sample": 100},
}


class Row(NamedTuple):
    """One experiment: what to train, with how many seeds, and which parts show it."""

    dataset: str
    name: str
    model: str
    preset: str
    settings: dict[str, Any]
    seeds: int
    parts: frozenset[str]


def _shortened_settings(model: str, dataset: str) -> dict[str, Any]:
    """Return the changes to the preset `paper` that let a CPU finish it."""
    settings = _SHORTENED[model, dataset == "wn18rr"] | {"warm_preset": "quick", "warm_epochs": 60}
    if model == "dp-convkb":
        settings["valid_sample"] = 2
    return settings


def _rows_for_dataset(dataset: str, preset: str) -> Iterator[Row]:
    omitted_part = "relations" if dataset == EXAMPLES_ON else "examples"

    def row(name: str, model: str, settings: dict[str, Any], *own_parts: str) -> Row:
        shared_parts = {part for part, names in _SHARED_ROWS.items() if name in names}
        parts = frozenset(own_parts) | (shared_parts - {omitted_part})
        seeds = FILTER_SEEDS if name in FILTERS else 1
        return Row(dataset, name, model, preset, settings, seeds, parts)

    for model in MODELS:
        yield row(model, model, {}, "links", "own")
    for name, model in AT_PAPER_SETTINGS.items():
        settings = _shortened_settings(model, dataset) if preset == "best" else {}
        yield row(name, model, settings, "ties")._replace(preset="paper")
    for name in HEIGHTS:
        yield row(name, "mf-convkb", {})
    for name, settings in _ATTENTION_ABLATIONS.items():
        yield row(name, "reinceptione", settings)


def filter_counts(row: Row, full: Sequence[int]) -> list[int]:
    """Return the counts of 1x3, 2x3 and 3x3 filters for a row of `HEIGHTS`, given MF-ConvKB's.

    The paper does not give them. `paper` keeps the counts of the row's shapes, and `best` shares
    out all the filters among those shapes.
    """
    heights = HEIGHTS[row.name]
    counts = full if row.preset == "paper" else [sum(full) // len(heights)] * 3
    return [count if height in heights else 0 for height, count in enumerate(counts, 1)]


def rows(preset: str, datasets: Sequence[str]) -> list[Row]:
    """Return every row for `best` or `paper`: the main models first, each on all the datasets."""
    by_dataset = [_rows_for_dataset(dataset, preset) for dataset in datasets]
    return [row for same_rows in zip(*by_dataset, strict=True) for row in same_rows]
