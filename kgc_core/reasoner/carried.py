"""Weights that carry over: a network that knows no relation, and so suits any graph.

`python -m scripts.train_carried_weights` makes them.
"""

from pathlib import Path

from safetensors.torch import load_file

from kgc_core.reasoner.network import Weighing
from kgc_core.reasoner.search import Search
from kgc_core.reasoner.settings import CARRIED_LENGTH

FILE = Path(__file__).with_name("carried.safetensors")
_WIDTH = 64
#: Left at zero, and so out of the file.
BY_RELATION = "by_relation.weight"


def new_network(num_relations: int) -> Weighing:
    """Return an untrained network of their shape."""
    figures = len(Search(CARRIED_LENGTH, path_budget=1, shortlist=1, walk_steps=1).kinds)
    network = Weighing(num_relations, figures, profile=0, width=_WIDTH)
    network.by_relation.requires_grad_(False)
    return network


def shipped_network(num_relations: int) -> Weighing:
    """Return the network with the shipped weights."""
    network = new_network(num_relations)
    network.load_state_dict(load_file(FILE) | {BY_RELATION: network.by_relation.weight})
    return network
