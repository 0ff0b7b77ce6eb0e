"""The Reasoner's predictor: rules and a network, answering about one graph."""

from copy import copy

import numpy as np
import torch
from torch import Tensor

from kgc_core.data.graph import Graph
from kgc_core.models.abilities import Reason, Rule
from kgc_core.models.predictor import Predictor, Scorer
from kgc_core.reasoner.adjacency import in_threads
from kgc_core.reasoner.evidence import Evidence, Gathered
from kgc_core.reasoner.explanation import Explainer
from kgc_core.reasoner.listing import surest_rules
from kgc_core.reasoner.network import Inputs, Weighing
from kgc_core.reasoner.parts import parts_of_score
from kgc_core.training.devices import cpu_threads

_TINY = 1e-20


class ReasonerPredictor(Predictor):
    """The network scores a query's shortlist and its known answers.

    All other entities together score 0, and share that in proportion to the first stage.
    """

    def __init__(self, graph: Graph, evidence: Evidence, network: Weighing) -> None:
        super().__init__(graph)
        self.evidence, self.network = evidence, network.requires_grad_(False)
        self._scores_known = True

    def for_new_answers(self) -> Predictor:
        faster = copy(self)
        faster._scores_known = False
        return faster

    def _known_inputs(
        self, entities: np.ndarray, relation: int, gathered: Gathered, listed: Inputs
    ) -> Inputs:
        """Return the inputs for the known answers, each as if it had joined its shortlist."""
        query, answers = self.evidence.known_answers(entities, relation)
        context = self.evidence.roles.context(
            entities[query, None], relation, answers[:, None], known=True
        )
        figures = torch.from_numpy(gathered.known_figures)[:, None]
        best, total = listed.best[query].maximum(figures), listed.total[query] + figures
        return Inputs(listed.relation[query], figures, best, total, torch.from_numpy(context))

    def _all_scores(self, entities: np.ndarray, relation: int, gathered: Gathered) -> Tensor:
        """Return the scores (Q, E) of queries that have one relation."""
        inputs = self.evidence.shortlist_inputs(entities, relation, gathered)
        candidates = torch.from_numpy(gathered.candidates).long()
        rows, ranks = (candidates >= 0).nonzero().T
        listed = rows, candidates[rows, ranks]

        first_stage = torch.from_numpy(gathered.first_stage).clamp_(min=_TINY)
        first_stage[listed] = _TINY
        scores = first_stage.div_(first_stage.sum(1, keepdim=True)).log_()
        scores[listed] = self.network(inputs)[rows, ranks]
        if len(gathered.known_figures):
            known = self.network(self._known_inputs(entities, relation, gathered, inputs))
            scores[self.evidence.known_answers(entities, relation)] = known[:, 0]
        return scores

    def scores(self, entity: Tensor, relation: Tensor) -> Tensor:
        entities, relations = entity.cpu().numpy(), relation.cpu().numpy()
        scores = torch.empty(len(entities), self.graph.num_entities)

        def fill(task: np.ndarray) -> None:
            asked = entities[task], int(relations[task[0]])
            gathered = self.evidence.gather(*asked, known=self._scores_known)
            scores[task] = self._all_scores(*asked, gathered)

        list(in_threads(fill, list(self.evidence.tasks(relations))))
        return scores.to(self.device)

    def scorer(self, entities: Tensor) -> Scorer:
        """Return `scores` itself, whose results need no copy."""
        return self.scores

    def reasons(self, entity: int, relation: int, candidate: int) -> list[Reason]:
        with cpu_threads(1):
            return self._reasons(entity, relation, candidate)

    def _reasons(self, entity: int, relation: int, candidate: int) -> list[Reason]:
        entities = np.array([entity])
        _, answers = self.evidence.known_answers(entities, relation)
        gathered = self.evidence.gather(entities, relation, known=candidate in answers)
        inputs = self.evidence.shortlist_inputs(entities, relation, gathered)
        if candidate in answers:
            known = self._known_inputs(entities, relation, gathered, inputs)
            inputs = Inputs(*(x[answers == candidate] for x in known))
        elif candidate in gathered.candidates:
            rank = gathered.candidates[0] == candidate
            inputs = inputs._replace(
                figures=inputs.figures[:, rank], context=inputs.context[:, rank]
            )
        else:
            score = self._all_scores(entities, relation, gathered)[0, candidate].item()
            words = [f"too little evidence to be among the best {self.evidence.search.shortlist}"]
            return [Reason("shortlist", score, words)]
        explainer = Explainer(self.evidence, entity, relation, candidate)
        parts = parts_of_score(self.network, self.evidence.search, inputs)
        return [explainer.reason(part, contribution) for part, contribution in parts.items()]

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
