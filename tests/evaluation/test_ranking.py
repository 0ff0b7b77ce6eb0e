from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from kgc_core import KgcError
from kgc_core.data.graph import Graph
from kgc_core.evaluation.baselines import baseline_counts
from kgc_core.evaluation.metrics import per_query, summarise, without_own
from kgc_core.evaluation.ranking import rank, sample_queries
from kgc_core.models.frequency import FrequencyPredictor
from tests.helpers import plainly, random_graph, random_model, rank_model, scorer_for


def random_scores(graph, levels, seed=0):
    """Return scores by entity, directed relation and candidate. Few levels make many ties."""
    shape = (graph.num_entities, 2 * graph.num_relations, graph.num_entities)
    return torch.randint(levels, shape, generator=torch.Generator().manual_seed(seed)).float()


def metrics_of(ranks):
    ranks = np.array(ranks)
    hits = {f"hits@{k}": np.mean(ranks <= k) for k in (1, 3, 10)}
    return {"mrr": np.mean(1 / ranks), "mr": ranks.mean(), **hits}


@given(
    st.integers(0, 1000),
    st.sampled_from([1, 2, 5, 1000]),
    st.sampled_from([1, 7, 500]),
    st.sampled_from([nullcontext, plainly]),
)
def test_against_brute_force(seed, levels, at_once, path):
    graph = random_graph(14, 2, 50, seed)
    scores = random_scores(graph, levels, seed)
    facts = set(map(tuple, graph.triples.tolist()))
    with path():
        counts = rank(lambda e, r: scores[e, r], graph.edges, graph, at_once)
    results = {
        ties: per_query(counts, ties).to_dict("records") for ties in ("random", "top", "bottom")
    }
    for i, (entity, directed, answer) in enumerate(graph.edges.tolist()):
        row = scores[entity, directed].tolist()
        negatives = [
            c
            for c in range(14)
            if ((entity, directed, c) if directed < 2 else (c, directed - 2, entity)) not in facts
        ]
        listed = sorted([row[answer], *(row[c] for c in negatives)], reverse=True)
        possible = [position for position, score in enumerate(listed, 1) if score == row[answer]]
        for ties, ranks in (("random", possible), ("top", possible[:1]), ("bottom", possible[-1:])):
            expected = metrics_of(ranks) | {
                "tie_rate": len(possible) > 1,
                "mean_ties": len(possible) - 1,
            }
            assert results[ties][i] == pytest.approx(expected)
        own = 1 + np.sign(row[entity] - row[answer]) if entity in negatives else 0
        assert (counts["candidates"][i], counts["own"][i]) == (len(listed), own)


@pytest.mark.parametrize("levels", [3, 10**6])
def test_against_pykeens_evaluator(levels, tmp_path, monkeypatch):
    monkeypatch.setenv("PYSTOW_HOME", str(tmp_path))
    from pykeen.evaluation import RankBasedEvaluator  # noqa: PLC0415
    from pykeen.models import FixedModel  # noqa: PLC0415
    from pykeen.triples import KGInfo  # noqa: PLC0415

    known = random_graph(40, 3, 600)
    scores = random_scores(known, levels)
    train, valid, test = (known.triples[start::3] for start in range(3))

    class SameScores(FixedModel):
        def score_t(self, hr_batch, **_):
            return scores[hr_batch[:, 0], hr_batch[:, 1]]

        def score_h(self, rt_batch, **_):
            return scores[rt_batch[:, 1], rt_batch[:, 0] + 3]

    theirs = RankBasedEvaluator().evaluate(
        SameScores(triples_factory=KGInfo(40, 3, create_inverse_triples=False)),
        test,
        batch_size=64,
        additional_filter_triples=[train, valid],
        use_tqdm=False,
    )
    counts = rank(lambda e, r: scores[e, r], Graph(test, 40, 3).edges, known)
    sides = {"both": counts, "tail": counts[: len(test)], "head": counts[len(test) :]}
    for side, rows in sides.items():
        for ties, rule in (("top", "optimistic"), ("bottom", "pessimistic")):
            ours = summarise(rows, ties=ties).iloc[0]
            for metric in ("mrr", "mr", "hits@1", "hits@3", "hits@10"):
                assert ours[metric] == pytest.approx(theirs.get_metric(f"{side}.{rule}.{metric}"))
        # PyKEEN's middle rule takes the mean rank, which is our expectation for MR alone.
        assert summarise(rows)["mr"][0] == pytest.approx(theirs.get_metric(f"{side}.realistic.mr"))


def test_a_constant_scorer_scores_as_chance(world):
    known = world.graphs["all"]
    queries = sample_queries(world.graphs["test"], 300)
    counts = rank(lambda e, r: torch.zeros(len(e), known.num_entities), queries, known)
    chance = pd.DataFrame(metrics_of(range(1, n + 1)) for n in counts["candidates"]).mean()
    ours = summarise(counts).iloc[0]
    assert ours[chance.index].to_dict() == pytest.approx(chance.to_dict())
    assert (ours["tie_rate"], summarise(counts, ties="top")["mrr"][0]) == (1, 1)
    counts[["frequency_better", "frequency_tied"]] = 0
    assert summarise(baseline_counts(counts)["chance"]).equals(summarise(counts))


@pytest.mark.parametrize("name", ["convkb", "mf-convkb", "dp-convkb"])
def test_a_convkb_whose_filters_are_all_off_ties_exactly(name):
    graph = random_graph(3001, 2, 10)
    model = random_model(name, graph, dim=13, filters="7,5,3" if name == "mf-convkb" else 7)
    for bank in model.banks:
        bank.bias.data.fill_(-100)
    counts = rank_model(model, graph.edges, graph)
    assert (counts["tied"] == counts["candidates"] - 1).all()


@pytest.mark.parametrize("value", [torch.nan, torch.inf])
def test_a_score_that_is_not_finite_is_an_error(value):
    model = random_model("distmult")
    model.entity.weight.data[5, 0] = value
    with pytest.raises(KgcError, match="not finite"):
        rank_model(model, model.graph.edges[:1], model.graph)


def test_scoring_turns_tf32_off():
    model = random_model("distmult")
    seen = []
    torch.backends.cudnn.conv.fp32_precision = "tf32"  # as torch has it by default
    model.register_forward_hook(lambda *_: seen.append(torch.backends.cudnn.conv.fp32_precision))
    query = torch.tensor([0])
    scorer_for(model, query)(query, query)
    assert (seen, torch.backends.cudnn.conv.fp32_precision) == (["ieee"], "tf32")


def test_the_frequency_baseline_counts_training_answers():
    train = Graph(torch.tensor([[0, 0, 2], [1, 0, 2], [1, 0, 0], [2, 1, 1]]), 3, 2)
    scores = FrequencyPredictor(train).scores(torch.tensor([0, 0, 0]), torch.tensor([0, 2, 1]))
    assert scores.tolist() == [[1, 0, 2], [1, 2, 0], [0, 1, 0]]


def test_samples_hold_both_sides_and_smaller_ones_lie_within_larger(world):
    test = world.graphs["test"]
    small, large = sample_queries(test, 10), sample_queries(test, 100)
    assert torch.equal(small[:5, ::2], small[5:, ::2].flip(1))
    assert set(map(tuple, small.tolist())) < set(map(tuple, large.tolist()))
    assert len(sample_queries(test, 0)) == len(sample_queries(test, 10**9)) == 2 * len(world.test)


def test_an_answer_that_is_no_known_fact_does_not_tie_with_itself():
    known = Graph(torch.tensor([[0, 0, 1]]), 5, 1)
    scores = torch.tensor([[3.0, 9, 2, 2, 1]])
    counts = rank(lambda e, r: scores.clone(), torch.tensor([[0, 0, 2], [0, 0, 0]]), known)
    assert counts.to_numpy().tolist() == [[4, 1, 1, 2], [4, 0, 0, 0]]


def test_a_program_that_allows_bfloat16_gets_the_same_scores():
    model = random_model("distmult", random_graph(900), dim=64)
    query = torch.zeros(64, dtype=int)
    expected = scorer_for(model, query)(query, query)
    torch.backends.mkldnn.matmul.fp32_precision = "bf16"
    try:
        assert torch.equal(scorer_for(model, query)(query, query), expected)
    finally:
        torch.backends.mkldnn.matmul.fp32_precision = "none"


def test_removing_the_own_entity_is_ranking_without_it():
    graph = random_graph(9, 2, 50)
    generator = torch.Generator().manual_seed(0)
    table = torch.randint(4, (9, 4, 9), generator=generator).float()
    counts = without_own(rank(lambda e, r: table[e, r], graph.edges, graph))
    edges = graph.edges.tolist()
    assert any(entity == answer for entity, _, answer in edges)
    for (entity, relation, answer), line in zip(edges, counts.itertuples(), strict=True):
        negatives = [c for c in range(9) if c != entity and [entity, relation, c] not in edges]
        gaps = table[entity, relation, negatives] - table[entity, relation, answer]
        assert (line.better, line.tied) == ((gaps > 0).sum(), (gaps == 0).sum())
