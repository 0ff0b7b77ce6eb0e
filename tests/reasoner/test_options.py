"""What a Reasoner can be given besides its graph, and how its folds are cut and resumed."""

from dataclasses import replace
from itertools import count

import numpy as np
import pytest
import torch

import kgc_core as kgc
from kgc_core.data.graph import Graph
from kgc_core.data.texts import shared_texts
from kgc_core.evaluation.ranking import rank, rank_predictor
from kgc_core.methods.recipe import Recipe
from kgc_core.models.method import FitContext
from kgc_core.models.predictor import Predictor
from kgc_core.reasoner import folds, learning
from tests.helpers import own_dataset, random_graph


@pytest.fixture(autouse=True)
def _few_steps(monkeypatch):
    monkeypatch.setattr(learning, "MIN_STEPS", 60)


def fitted(graph, context=None, **settings):
    recipe = Recipe.from_values("reasoner", {"passes": 1, "width": 8, "fold_share": 0.3} | settings)
    return recipe.method.fit(recipe.parsed, graph, context or FitContext())


def hits_at_1(predictor, facts):
    scores = predictor.scores(facts[:, 0], facts[:, 1])
    return (scores.argmax(1) == facts[:, 2]).float().mean()


#: Entity n has the answer 100 + n, of which the graph says nothing else.
PAIRS = torch.tensor([[n, 0, 100 + n] for n in range(100)])


def test_text_finds_what_the_graph_cannot():
    names = [f"{kind}{n}" for kind in "ab" for n in range(100)]
    descriptions = [f"a kind of b{n}" for n in range(100)] + [""] * 100
    graph = Graph(PAIRS[:80], 200, 1, shared_texts(names, descriptions))
    reader = fitted(graph, text=True)
    assert hits_at_1(reader, PAIRS[80:]) == 1
    assert hits_at_1(fitted(graph), PAIRS[80:]) <= 0.1
    strongest = max(reader.reasons(90, 0, 190), key=lambda reason: reason.contribution)
    assert strongest.part == "words"
    assert "“b90”" in strongest.words[-1]


class Knowing(Predictor):
    """Stands for a run that knows some facts by heart."""

    def __init__(self, graph, facts):
        super().__init__(graph)
        self.table = torch.zeros(200, 2, 200)
        self.table[tuple(graph.with_reverse_edges(facts).T)] = 9

    def scores(self, entity, relation):
        return self.table[entity, relation]


class OtherRun:
    def __init__(self, graph, twin_knows):
        self.predictor, self.twin_knows = Knowing(graph, PAIRS), twin_knows

    def twin(self, graph, on_progress):
        return Knowing(graph, self.twin_knows(graph))


@pytest.mark.parametrize(
    ("twin_knows", "is_trusted"), [(lambda rest: PAIRS, True), (lambda rest: rest.triples, False)]
)
def test_another_run_is_trusted_as_far_as_its_twin_finds_hidden_facts(twin_knows, is_trusted):
    graph, context = Graph(PAIRS[:80], 200, 1), FitContext()
    context.other = OtherRun(graph, twin_knows)
    recipe = Recipe.from_values("reasoner", {"passes": 1, "width": 8, "fold_share": 0.3})
    predictor = recipe.method.fit(
        recipe.parsed.model_copy(update={"with_run": "x"}), graph, context
    )
    parts = {reason.part: reason.contribution for reason in predictor.reasons(90, 0, 190)}
    assert (parts["other run"] > 1) == is_trusted


def test_a_run_with_another_run_is_stored_and_explains():
    data = own_dataset()
    kgc.train(data, "distmult", name="first", epochs=1, progress=False)
    kgc.train(data, name="both", with_run="first", folds=1, passes=1, progress=False)
    run = kgc.load_run("both")
    best = run.predict("e1", "r0").iloc[0]
    why = run.explain("e1", "r0", best["entity"])
    assert "other run" in why["part"].tolist()
    assert why["contribution"].sum() == pytest.approx(best["score"], abs=1e-4)


def test_pairs_hides_no_fact_whose_entities_have_another_link():
    graph = random_graph(20, 3, 200)
    pairs = [frozenset(pair) for pair in graph.triples[:, ::2].tolist()]
    is_alone = torch.tensor([pairs.count(pair) == 1 for pair in pairs])

    def hidden(hide):
        settings = Recipe.from_values("reasoner", {"hide": hide, "folds": 10}).parsed
        return torch.stack(folds.hidden_masks(settings, graph)).any(0)

    assert torch.equal(hidden("pairs"), is_alone)
    assert hidden("facts")[~is_alone].any()
    with pytest.raises(kgc.KgcError, match="each pair has another link"):
        fitted(Graph(torch.tensor([[0, 0, 1], [1, 0, 0]]), 2, 1), hide="pairs")


def test_the_shipped_weights_follow_a_rule_on_a_graph_that_they_have_not_seen():
    mirrored = torch.cat([PAIRS, PAIRS[:80].flip(1) + torch.tensor([0, 1, 0])])
    predictor = fitted(Graph(mirrored, 200, 2), folds=0)
    assert hits_at_1(predictor, PAIRS[80:].flip(1) + torch.tensor([0, 1, 0])) == 1
    with pytest.raises(kgc.KgcError, match="do not go with text=true"):
        Recipe.from_values("reasoner", {"folds": 0, "text": True})


def test_a_resumed_fit_goes_on_after_its_last_fold_to_the_same_weights(monkeypatch):
    monkeypatch.setattr(folds, "CHECKPOINT_SECONDS", 0)
    graph, whole, resumed, saved = random_graph(40, 2, 150), FitContext(), FitContext(), []
    whole.save_checkpoint = resumed.save_checkpoint = saved.append
    expected = fitted(graph, whole, folds=3).state()
    resumed.checkpoint = saved[1]
    state = fitted(graph, resumed, folds=3).state()
    assert [checkpoint.notes["folds"] for checkpoint in saved] == [1, 2, 3, 3]
    assert all(torch.equal(state[name], expected[name]) for name in expected)


def test_ranking_skips_known_answers_only_where_they_are_filtered():
    every = random_graph(40, 2, 150)
    graph = replace(every, triples=every.triples[20:])
    predictor = fitted(graph, ignore="peers")
    for queries, known in (
        (every.edges[:20], every),
        (every.edges[:60], every),
        (every.edges[:20], replace(every, triples=every.triples[:20])),
    ):
        expected = rank(predictor.scores, queries, known, 64, lambda share: None)
        assert rank_predictor(predictor, queries, known).equals(expected)
    parts = {
        reason.part for edge in every.edges[::7].tolist() for reason in predictor.reasons(*edge)
    }
    assert parts == {"candidate", "chains", "look-alikes", "link"}


def test_a_known_answer_is_asked_with_its_own_group_hidden():
    star = torch.tensor([[0, 0, n] for n in range(1, 41)] + [[n, 1, n + 1] for n in range(1, 40)])
    evidence = fitted(Graph(star, 41, 2)).evidence
    walk = evidence.search.kinds.index("chains")
    figures = evidence.gather(np.array([0]), 0, known=True).known_figures
    for answer in (3, 20, 40):
        rest = Graph(star[(star[:, 0] > 0) | (star[:, 2] % 16 != answer % 16)], 41, 2)
        gathered = fitted(rest).evidence.gather(np.array([0]), 0, known=False)
        expected = gathered.figures[0, gathered.candidates[0] == answer, walk].item()
        assert figures[answer - 1, walk] == pytest.approx(expected, rel=0.25)


def test_a_spent_time_budget_still_trains_the_network():
    late = FitContext()
    late.time_used = count(2).__next__
    mirrored = torch.cat([PAIRS, PAIRS.flip(1) + torch.tensor([0, 1, 0])])
    graph = Graph(mirrored[:180], 200, 2)
    assert hits_at_1(fitted(graph, late), mirrored[180:]) == 1
    in_time = fitted(graph).state()
    assert all(torch.equal(x, in_time[name]) for name, x in fitted(graph, late).state().items())
