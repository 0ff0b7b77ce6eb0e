"""Train the Reasoner's weights that carry over, which `folds=0` uses, and replace the shipped ones.

One network learns from hidden training facts of the world graph, WN18RR and FB15k-237. It is told
nothing of which relation is asked.

Usage: python -m scripts.train_carried_weights
"""

import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from torch import Tensor

import kgc_core as kgc
from kgc_core.methods.aids import SEEN_BY_CARRIED_WEIGHTS
from kgc_core.methods.presets import resolve
from kgc_core.models.method import FitContext
from kgc_core.reasoner import carried
from kgc_core.reasoner.examples import Examples, joined
from kgc_core.reasoner.folds import all_examples
from kgc_core.reasoner.learning import train_network
from kgc_core.reasoner.roles import COUNTS
from kgc_core.reasoner.settings import ReasonerSettings
from kgc_core.training.devices import CPU, cpu_threads, seeded


def examples_of(dataset: str, figure_count: int) -> Examples:
    """Return a dataset's examples, with zeros for longer paths, one relation and no profiles."""
    data = kgc.load_dataset(dataset)
    settings = resolve(data, "reasoner", "quick", {"regression": True}).parsed
    examples = all_examples(settings, data.graphs["train"], FitContext())
    own_count = examples.best.shape[-1]
    padding = 0, figure_count - own_count

    def widened(rows: Tensor) -> Tensor:
        figures, context = rows.tensor_split([own_count], -1)
        return torch.cat([F.pad(figures, padding), context[..., :COUNTS]], -1)

    return examples._replace(
        relation=examples.relation * 0,
        best=F.pad(examples.best, padding),
        total=F.pad(examples.total, padding),
        wrong=widened(examples.wrong),
        answer=widened(examples.answer),
    )


def main() -> None:
    with seeded(CPU, 0, 0):
        network = carried.new_network(num_relations=1)
    examples = joined([examples_of(name, network.figure_count) for name in SEEN_BY_CARRIED_WEIGHTS])
    with seeded(CPU, 0, 1), cpu_threads(1):
        train_network(
            network, examples, ReasonerSettings.model_validate({"passes": 4}), lambda share: share
        )
    weights = network.state_dict()
    del weights[carried.BY_RELATION]
    save_file(weights, carried.FILE)


if __name__ == "__main__":
    main()
