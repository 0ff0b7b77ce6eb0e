"""TorchKGE, with the training loop of its tutorials, its evaluator, and torch's fastest Adam."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torchkge import KnowledgeGraph, LinkPredictionEvaluator, models
from torchkge.sampling import BernoulliNegativeSampler
from torchkge.utils import DataLoader, LogisticLoss, MarginLoss

from benchmarks.speed.timing import BATCH, DIM, FILTERS, LR, Work
from kgc_core.data.dataset import Dataset
from kgc_core.evaluation.ranking import sample_queries


def _graph(data: Dataset, triples: Tensor, known: Any = None) -> Any:
    """Return TorchKGE's graph of the triples, filtered by the answers in `known`, if given."""
    sizes = len(data.entities), len(data.relations)
    entities, relations = ({index: index for index in range(size)} for size in sizes)
    columns = dict(zip(("heads", "relations", "tails"), triples.T.contiguous(), strict=True))
    names = "dict_of_heads", "dict_of_tails", "dict_of_rels"
    answers = {name: getattr(known, name) for name in names} if known else {}
    return KnowledgeGraph(kg=columns, ent2ix=entities, rel2ix=relations, **answers)


def _model(data: Dataset, name: str, device: torch.device) -> Any:
    sizes = len(data.entities), len(data.relations)
    makers = {
        "transe": lambda: models.TransEModel(DIM, *sizes, dissimilarity_type="L1"),
        "convkb": lambda: models.ConvKBModel(DIM, FILTERS, *sizes),
        "distmult": lambda: models.DistMultModel(DIM, *sizes),
        "complex": lambda: models.ComplExModel(DIM, *sizes),
    }
    return makers[name]().to(device)


def epoch(data: Dataset, model: str, device: torch.device) -> Work:
    """Return an epoch of training, whose unit is a fact."""
    criterion = MarginLoss(1) if model == "transe" else LogisticLoss()

    def prepare(facts: int, _: None) -> Callable[[], object]:
        graph = _graph(data, data.graphs["train"].triples[:facts])
        built = _model(data, model, device)
        sampler = BernoulliNegativeSampler(graph)
        optimizer = torch.optim.Adam(built.parameters(), LR, fused=True)
        batches = DataLoader(graph, BATCH, use_cuda="all" if device.type == "cuda" else None)

        def train() -> None:
            for batch in batches:
                optimizer.zero_grad()
                criterion(*built(*batch, *sampler.corrupt_batch(*batch))).backward()
                optimizer.step()
            built.normalize_parameters()

        return train

    return Work(len(data.train), prepare, smallest=4 * BATCH)


def ranking(data: Dataset, model: str, device: torch.device) -> Work:
    """Return the test split's ranking. A choice is a batch size."""
    built = _model(data, model, device)
    known = _graph(data, data.graphs["all"].triples)

    def prepare(count: int, size: int) -> Callable[[], object]:
        facts = sample_queries(data.graphs["test"], count).chunk(2)[0]
        evaluator = LinkPredictionEvaluator(built, _graph(data, facts, known))
        return torch.no_grad()(lambda: evaluator.evaluate(size, verbose=False))

    sizes = (1, 2, 4) if model == "convkb" and device.type == "cpu" else (1, 4, 16, 64, 256, 1024)
    return Work(2 * len(data.test), prepare, 2, sizes)


def predict(data: Dataset, model: str, device: torch.device) -> Work:
    """Return the sorting of one query's scores, as TorchKGE has no call that gives a table."""
    built = _model(data, model, device)
    head, relation, tail = data.graphs["test"].triples[:1].T.to(device)

    @torch.no_grad()
    def answer() -> object:
        h, _, r, candidates = built.inference_prepare_candidates(head, tail, relation)
        return built.inference_scoring_function(h, candidates, r).sort(descending=True)

    return Work(1, lambda *_: answer, smallest=1)
