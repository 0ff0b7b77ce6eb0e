"""Every model's scores against its paper's formula."""

import numpy as np
import pytest
import torch

from kgc_core.data.graph import Graph
from kgc_core.training.settings import Training
from kgc_core.training.steps import Step
from tests.helpers import MODELS, all_scores, array, plainly, random_graph, random_model
from tests.models import formulas

E, R = 6, 2
GRAPH = Graph(random_graph(E - 1, R, 12).triples, E, R)  # the last entity has no neighbours


def assert_scores(model, formula, tables=None):
    """`formula` takes the vectors h, r and t, or else their rows in these tables."""
    entity, relation = tables or (array(model.entity.weight), array(model.relation.weight))
    expected = np.zeros((E, 2 * R, E))
    for e, r, c in np.ndindex(expected.shape):
        if r < len(relation):
            expected[e, r, c] = formula(entity[e], relation[r], entity[c])
        else:
            expected[e, r, c] = formula(entity[c], relation[r - R], entity[e])
    np.testing.assert_allclose(all_scores(model), expected, rtol=1e-4, atol=1e-4)


def test_transe_by_hand():
    model = random_model("transe", Graph(torch.tensor([[0, 0, 1]]), 2, 1), dim=2)
    model.entity.weight.data = torch.tensor([[0.0, 1], [3, -1]])
    model.relation.weight.data = torch.tensor([[2.0, 0]])
    assert all_scores(model).tolist() == [[[-2, -3], [-2, -7]], [[-7, -2], [-3, -2]]]


@pytest.mark.parametrize("norm", [1, 2])
def test_transe(norm):
    model = random_model("transe", GRAPH, dim=5, norm=norm)
    assert_scores(model, lambda h, r, t: -np.linalg.norm(h + r - t, norm))


def test_transe_keeps_entities_in_the_unit_ball():
    model = random_model("transe", Graph(torch.tensor([[0, 0, 1]]), 2, 1), dim=2)
    model.entity.weight.data = torch.tensor([[3.0, 4], [0.3, 0.4]])
    Step(model, Training(optimizer="sgd", loss="margin"))(model.graph.edges, 0)
    np.testing.assert_allclose(array(model.entity.weight), [[0.6, 0.8], [0.3, 0.4]], rtol=1e-6)


@pytest.mark.parametrize("norm", [1, 2])
@pytest.mark.parametrize("name", ["transh", "transd", "transr", "stranse", "transparse"])
def test_translations_after_a_projection(name, norm):
    model = random_model(name, GRAPH, dim=5, norm=norm)
    steps, project = array(model.relation.weight), getattr(formulas, name)

    def formula(h, r, t):
        head, tail = project(model, h, r, t)
        return -np.linalg.norm(head + steps[r] - tail, norm)

    assert_scores(model, formula, (array(model.entity.weight), range(R)))


def test_transparse_frees_more_entries_where_more_entities_meet():
    triples = [[h, 0, 0] for h in range(10)] + [[h, 1, t] for h in range(5) for t in range(8)]
    model = random_model("transparse", Graph(torch.tensor(triples), 10, 2), dim=10, sparseness=0.5)
    # 10 and 5 heads, then 1 and 8 tails, against 10 at most; the diagonal's 10 are always free.
    assert model.free.sum((1, 2)).tolist() == [50, 25, 10, 40]
    assert model.free.diagonal(dim1=1, dim2=2).all()


@pytest.mark.parametrize("name", ["transr", "transd", "stranse", "transparse"])
def test_a_projection_starts_as_its_transe(name):
    transe = random_model("transe", GRAPH, dim=5)
    model = MODELS[name](GRAPH, MODELS[name].options_type(dim=5)).eval()
    model.start_from(transe.entity.weight.data, transe.relation.weight.data)
    np.testing.assert_allclose(all_scores(model), all_scores(transe), atol=1e-5)


@pytest.mark.parametrize("norm", [1, 2])
def test_rotate(norm):
    model = random_model("rotate", GRAPH, dim=5, norm=norm, radius=0.5, n3=0.3)

    def formula(h, r, t):
        return -np.linalg.norm(as_complex(h) * np.exp(2j * np.pi * r) - as_complex(t), norm)

    assert_scores(model, formula)
    answers = as_complex(array(model.entity.weight))[GRAPH.edges[:, 2]]
    n3 = 0.3 * np.mean(np.sum(np.abs(answers) ** 3, 1))
    assert model.penalty(GRAPH.edges).item() == pytest.approx(n3, rel=1e-5)


@pytest.mark.parametrize("name", ["transe", "rotate"])
def test_the_quick_distances_of_training_are_the_exact_ones(name):
    model = random_model(name, GRAPH, dim=5, norm=2)
    np.testing.assert_allclose(all_scores(model.train()), all_scores(model.eval()), atol=1e-4)


def test_simple_has_a_head_and_a_tail_vector_for_each_entity():
    def formula(h, r, t):
        return (np.sum(h[:5] * r[:5] * t[5:]) + np.sum(t[:5] * r[5:] * h[5:])) / 2

    assert_scores(random_model("simple", GRAPH, dim=5), formula)


def test_rescal_and_its_penalty():
    model = random_model("rescal", GRAPH, dim=5, dura=0.3)
    assert_scores(model, lambda h, r, t: h @ r.reshape(5, 5) @ t)
    entity, matrices = array(model.entity.weight), array(model.relation.weight).reshape(-1, 5, 5)
    squares = [
        np.sum(np.square([entity[h], entity[t], entity[h] @ matrices[r], matrices[r] @ entity[t]]))
        for h, r, t in GRAPH.edges.tolist()
    ]
    assert model.penalty(GRAPH.edges).item() == pytest.approx(0.3 * np.mean(squares), rel=1e-5)


@pytest.mark.parametrize(("dim", "columns"), [(12, 3), (7, 1)])
def test_conve(dim, columns):
    model = random_model("conve", GRAPH, dim=dim, channels=2, dropout=0.5, input_dropout=0.5)
    for name, statistic in model.named_buffers():
        if "running" in name:
            statistic.uniform_(0.2, 0.6)
    assert_scores(model, lambda h, r, t: formulas.conve(model, h[:-1], r, columns) @ t[:-1] + t[-1])


def test_conve_has_the_size_of_dettmers():
    assert random_model("conve", GRAPH, dim=200, channels=32).feature_count == 9728


def test_capse():
    model = random_model("capse", GRAPH, dim=5, filters=3, capsule=4, input_scale=2)
    assert_scores(model, lambda *hrt: -formulas.capse(model, 2 * np.column_stack(hrt)))


@pytest.mark.parametrize("inverses", [False, True])
def test_kbgat(inverses):
    model = random_model("kbgat", GRAPH, dim=6, filters=3, dropout=0.5, inverse_relations=inverses)
    entities, relations, weights = formulas.kbgat(model, GRAPH.edges.tolist())
    assert_scores(
        model, lambda *hrt: -formulas.mf_convkb(model, np.column_stack(hrt)), (entities, relations)
    )
    np.testing.assert_allclose(array(model.encode_graph(None).weights), weights, atol=1e-5)


def test_kbgat_does_not_see_the_facts_that_it_is_trained_on():
    model, batch = random_model("kbgat", GRAPH, dim=6, filters=3), GRAPH.edges[[0, -2]]
    hidden = GRAPH.with_reverse_edges(batch).tolist()
    others = [edge for edge in GRAPH.edges.tolist() if edge not in hidden]
    assert len(others) == len(GRAPH.edges) - 4
    seen = array(model.encode_batch(batch).entities)
    np.testing.assert_allclose(seen, formulas.kbgat(model, others)[0], atol=1e-5)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("convkb", {"filter_init": "distance", "filters": 8, "input_scale": 10}),
        ("inceptione", {"filter_init": "translation", "channels": 2, "layer_norm": True}),
    ],
)
def test_a_start_as_transe_ranks_much_as_transe_does(name, options):
    graph = random_graph(50, R, 60)
    transe = random_model("transe", graph, dim=64, norm=2)
    transe.entity.weight.data = torch.nn.functional.normalize(transe.entity.weight.data)
    transe.relation.weight.data /= 4
    model = MODELS[name](graph, MODELS[name].options_type(dim=64, **options)).eval()
    model.start_from(transe.entity.weight.data, transe.relation.weight.data)
    ours, theirs = (all_scores(each).reshape(-1, 50) for each in (model, transe))
    assert np.mean([np.corrcoef(*pair)[0, 1] for pair in zip(ours, theirs, strict=True)]) > 0.85


@pytest.mark.parametrize("name", ["inceptione", "reinceptione"])
def test_a_start_as_a_gate_gives_the_entity_the_signs_of_the_relation(name):
    torch.manual_seed(0)
    options = MODELS[name].options_type(dim=64, channels=5, filter_init="gate", centred=True)
    model = MODELS[name](GRAPH, options).eval()
    model.start_from(vectors := torch.randn(E, 64) / 8, torch.zeros(R, 64))
    entity, relation, _ = GRAPH.edges.T
    h, r = array(vectors[entity]), array(model.relation(relation))
    expected = np.sign(h * r) * np.minimum(abs(h), abs(r))
    assert expected.std() > 0.05
    expected -= expected.mean(1, keepdims=True)
    np.testing.assert_allclose(array(model.encode(entity, relation)), expected, atol=0.04)


def as_complex(vector):
    return vector[..., :5] + 1j * vector[..., 5:]


def trilinear(h, r, t):
    return np.sum(h * r * np.conj(t), -1).real


@pytest.mark.parametrize(("name", "read"), [("distmult", np.asarray), ("complex", as_complex)])
def test_bilinear_scores_and_penalties(name, read):
    model = random_model(name, GRAPH, dim=5, n3=0.3, relation_prediction=0.7)
    assert_scores(model, lambda *vectors: trilinear(*map(read, vectors)))
    entity, relation = read(array(model.entity.weight)), read(array(model.relation.weight))
    penalties = []
    for h, r, t in GRAPH.edges.tolist():
        n3 = sum(np.sum(np.abs(v) ** 3) for v in (entity[h], relation[r], entity[t]))
        scores = trilinear(entity[h], relation, entity[t])
        penalties.append(0.3 * n3 + 0.7 * (np.log(np.exp(scores).sum()) - scores[r]))
    assert model.penalty(GRAPH.edges).item() == pytest.approx(np.mean(penalties), rel=1e-5)


@pytest.mark.parametrize("inverses", [False, True])
@pytest.mark.parametrize(
    ("name", "filters"),
    [("convkb", "3"), *(("mf-convkb", f) for f in ["3,2,1", "0,2", "0,0,2", "0,1,2", "2,0,1"])],
)
def test_convkb_and_mf_convkb(name, filters, inverses):
    model = random_model(
        name, GRAPH, dim=5, filters=filters, inverse_relations=inverses, input_scale=2
    )
    counts = [int(count) for count in filters.split(",")]
    assert [(b.kernel_size[0], len(b.bias)) for b in model.banks] == [
        x for x in enumerate(counts, 1) if x[1]
    ]
    assert_scores(model, lambda *hrt: -formulas.mf_convkb(model, 2 * np.column_stack(hrt)))


@pytest.mark.parametrize(
    ("filters", "dim", "features"), [("500,500,500", 50, 73500), ("100,40,20", 100, 15920)]
)
def test_mf_convkb_has_a_weight_for_each_filter_and_position(filters, dim, features):
    model = random_model("mf-convkb", GRAPH, dim=dim, filters=filters, l2=0.5)
    weights = array(model.output.weight)
    assert weights.size == features
    assert model.penalty(GRAPH.edges).item() == pytest.approx(0.25 * np.sum(weights**2), rel=1e-4)


@pytest.mark.parametrize("dim", [1, 2, 3, 7, 8, 9, 25])
def test_dp_convkb(dim):
    model = random_model("dp-convkb", GRAPH, dim=dim, filters=3)
    assert_scores(model, lambda *hrt: -formulas.dp_convkb(model, np.column_stack(hrt)))


def assert_queries(model, encode, grid):
    answers = array((model.answer if model.options.separate_answers else model.entity).weight)
    queries = np.array([[encode(model, e, r, grid) for r in range(2 * R)] for e in range(E)])
    expected = queries @ answers.T
    assert np.ptp(expected) > 0.1
    np.testing.assert_allclose(all_scores(model), expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("extras", [False, True])
@pytest.mark.parametrize(("dim", "grid"), [(12, (3, 4)), (7, (1, 7))])
def test_inceptione(dim, grid, extras):
    options = {
        "layer_norm": extras,
        "separate_answers": extras,
        "centred": extras,
        "input_scale": 1 + extras,
        "input_dropout": 0.5,
        "dropout": 0.5,
        "query_dropout": 0.5,
    }
    model = random_model("inceptione", GRAPH, dim=dim, channels=2, **options)
    assert_queries(model, formulas.inception, grid)


def test_inceptione_has_the_size_of_xies():
    net = random_model("inceptione", GRAPH, dim=100, channels=32).inception
    sizes = [sum(p.numel() for p in part.parameters()) for part in (net.branches, net.dense)]
    assert sizes == [32_256, 1_280_100]


@pytest.mark.parametrize("local", [False, True])
@pytest.mark.parametrize("overall", [False, True])
@pytest.mark.parametrize("by_query", [False, True])
def test_reinceptione_and_its_ablations(local, overall, by_query):
    switches = {"local_attention": local, "global_attention": overall, "query_attention": by_query}
    model = random_model("reinceptione", GRAPH, dim=6, channels=2, **switches)
    assert_queries(model, formulas.reinception, (2, 3))


@pytest.mark.parametrize("triples", [1, 4, 13])
def test_chunking_changes_no_score(monkeypatch, triples):
    model = random_model("mf-convkb", GRAPH, dim=4, filters="2,2,2")
    whole = all_scores(model)
    monkeypatch.setattr(model, "floats_per_triple", lambda: 2**20 // triples)
    with plainly():
        np.testing.assert_allclose(all_scores(model), whole, atol=1e-5)


def test_kbgats_attention_learns_on_a_graph_smaller_than_a_batch():
    model = random_model("kbgat", graph := random_graph(), dim=6, filters=3).train()
    Step(model, Training())(model.batches(graph.edges, 1024)[0], 0.01)
    assert model.first.w2.grad.any()
