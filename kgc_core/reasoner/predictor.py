"""The Reasoner's predictor: rules and a network, answering about one graph."""

import numpy as np
import torch
from torch import Tensor

from kgc_core.data.graph import Graph
from kgc_core.models.abilities import Reason, Rule
from kgc_core.models.predictor import Predictor, Scorer
from kgc_core.reasoner.adjacency import in_threads
from kgc_core.reasoner.evidence import Evidence, Gathered, tasks_by_relation
from kgc_core.reasoner.explanation import Explainer
from kgc_core.reasoner.listing import surest_rules
from kgc_core.reasoner.network import Totals, Weighing

_TINY = 1e-20


class ReasonerPredictor(Predictor):
    """The network scores a query's shortlist and its known answers.

    All other entities together score 0, and share that in proportion to the first stage.
    """

    def __init__(self, graph: Graph, evidence: Evidence, network: Weighing) -> None:
        super().__init__(graph)
        self.evidence, self.network = evidence, network.requires_grad_(False)

    def shortlist_inputs(
        self, entities: np.ndarray, relation: int, gathered: Gathered
    ) -> tuple[Tensor, Tensor, Totals, Tensor]:
        """Return the network's arguments for the shortlists."""
        figures = torch.from_numpy(gathered.figures)
        context = self.evidence.context(entities[:, None], relation, gathered.candidates)
        return torch.tensor([relation]), figures, Totals.of(figures), torch.from_numpy(context)

    def known_inputs(
        self, entities: np.ndarray, relation: int, gathered: Gathered, totals: Totals
    ) -> tuple[Tensor, Tensor, Totals, Tensor]:
        """Return the network's arguments for the known answers, each as a list of one."""
        query, answers = self.evidence.known_answers(entities, relation)
        context = self.evidence.context(entities[query], relation, answers, known=True)
        figures = torch.from_numpy(gathered.known_figures)[:, None]
        own_totals = Totals(totals.best[query], totals.total[query])
        return torch.tensor([relation]), figures, own_totals, torch.from_numpy(context)[:, None]

    def _scores_of_relation(self, entities: np.ndarray, relation: int) -> Tensor:
        """Return the scores (Q, E) of queries that have one relation."""
        gathered = self.evidence.gather(entities, relation, everything=True)
        inputs = self.shortlist_inputs(entities, relation, gathered)
        shortlist = self.network(*inputs)
        candidates = torch.from_numpy(gathered.candidates).long()
        rows, ranks = (candidates >= 0).nonzero().T
        listed = rows, candidates[rows, ranks]

        first_stage = torch.from_numpy(gathered.first_stage).clamp_(min=_TINY)
        first_stage[listed] = _TINY
        scores = first_stage.div_(first_stage.sum(1, keepdim=True)).log_()
        scores[listed] = shortlist[rows, ranks]

        query, answers = self.evidence.known_answers(entities, relation)
        if len(answers):
            known = self.network(*self.known_inputs(entities, relation, gathered, inputs[2]))
            scores[query, answers] = known[:, 0]
        return scores

    def scores(self, entity: Tensor, relation: Tensor) -> Tensor:
        entities, relations = entity.cpu().numpy(), relation.cpu().numpy()
        scores = torch.empty(len(entities), self.graph.num_entities)

        def fill(task: np.ndarray) -> None:
            scores[task] = self._scores_of_relation(entities[task], int(relations[task[0]]))

        list(in_threads(fill, list(tasks_by_relation(relations))))
        return scores.to(self.device)

    def scorer(self, entities: Tensor) -> Scorer:
        """Return `scores` itself, whose results need no copy."""
        return self.scores

    def _parts(self, entity: int, relation: int, candidate: int) -> Tensor | None:
        """Return the network's parts for a candidate, or None if it scores no such one."""
        entities = np.array([entity])
        gathered = self.evidence.gather(entities, relation, everything=True)
        inputs = self.shortlist_inputs(entities, relation, gathered)
        if candidate in gathered.candidates:
            return self.network.parts(*inputs)[0, gathered.candidates[0].tolist().index(candidate)]
        _, answers = self.evidence.known_answers(entities, relation)
        if candidate in answers:
            known = self.network.parts(*self.known_inputs(entities, relation, gathered, inputs[2]))
            return known[answers.tolist().index(candidate), 0]
        return None

    def reasons(self, entity: int, relation: int, candidate: int) -> list[Reason]:
        parts = self._parts(entity, relation, candidate)
        if parts is None:
            score = self._scores_of_relation(np.array([entity]), relation)[0, candidate].item()
            words = [f"too little evidence to be among the best {self.evidence.search.shortlist}"]
            return [Reason("shortlist", score, words)]
        explainer, reasons = Explainer(self.evidence, entity, relation, candidate), []
        for part, contribution in zip(self.network.part_names, parts.tolist(), strict=True):
            reason = explainer.reason(part, contribution)
            if reason or contribution:
                reasons.append(reason or Reason(part, contribution, ["nearness, by no rule"]))
        return reasons

    def rules(self, relation: int | None, top: int | None) -> list[Rule]:
        return surest_rules(self.evidence, relation, top)

    def state(self) -> dict[str, Tensor]:
        rules = self.evidence.rules._asdict()
        stored = {f"rules.{name}": torch.from_numpy(column) for name, column in rules.items()}
        return stored | {f"network.{k}": v for k, v in self.network.state_dict().items()}

    def ranking_batch_size(self) -> int:
        return 4 * super().ranking_batch_size()

    def ranking_cost(self) -> float:
        """Return a cost for which a query counts as 40,000 candidates, whatever their number."""
        return max(1, 40_000 / self.graph.num_entities)
