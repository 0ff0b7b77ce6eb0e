"""Runs of methods that have no epochs, no tables, or neither."""

import json
import re
from collections import Counter

import numpy as np
import pytest

import kgc_core as kgc
from kgc_core.cli import main
from kgc_core.evaluation.metrics import summarise
from kgc_core.methods import registry
from kgc_core.methods.conformance import predictor_checks, training_checks
from tests.helpers import ROOT, dataset_of, own_dataset
from tests.methods import own_methods
from tests.pages.driving import open_page, widget


@pytest.fixture(autouse=True)
def no_plug_ins(monkeypatch):
    monkeypatch.setenv(registry.VARIABLE, "")
    monkeypatch.setattr(registry, "_CLASSES", {})


def train(dataset, model, **settings):
    return kgc.train(dataset, model, progress=False, **settings)


def test_frequency_is_an_ordinary_run_that_counts(world, tmp_path, capsys):
    assert main(["train", "world", "frequency", "--name", "counted"]) == 0
    assert "Saved as counted.\n" in capsys.readouterr().out
    run = kgc.load_run("counted")
    assert run.history.empty
    assert "epochs" not in run.settings
    counts = run.counts()
    assert counts["better"].equals(counts["frequency_better"])
    assert counts["tied"].equals(counts["frequency_tied"])
    spoken = Counter(world.train.query("relation == 'speaks'")["tail"])
    answers = run.predict("Portugal", "speaks", top=5)
    assert answers["score"].tolist() == [count for _, count in spoken.most_common(5)]
    assert answers["score"].tolist() == [spoken[entity] for entity in answers["entity"]]
    assert run.discover(top=5)["probability"].between(0, 1).all()

    with pytest.raises(kgc.KgcError, match="has no embeddings"):
        run.embeddings()
    with pytest.raises(kgc.KgcError, match="no frequency setting called 'epochs'"):
        train("world", "frequency", epochs=2)
    files = [path.name for path in run.export(tmp_path)]
    assert "embeddings.npz" not in files
    run.delete()
    assert kgc.open_run(tmp_path / "counted.zip").evaluate().equals(summarise(counts))


def test_frequencys_scores_are_counts_and_not_logits():
    data = dataset_of(["a r x", "b r x", "c r x", "a r y"], test=["b r y"])
    score = train(data, "frequency").score([("c", "r", "y")])["score"][0]
    as_tail = np.log((1 + 1) * (1 + 1 / 5) / (4 + 1))  # y is 1 of 4 tails; c has one already
    as_head = np.log((1 + 1) * (1 + 1 / 5) / (4 + 1))  # c is 1 of 4 heads; y has one already
    assert score == pytest.approx((as_tail + as_head) / 2)


def test_pages_offer_a_run_only_what_it_can_do():
    run = train("world", "frequency", name="counted")
    assert run.name in widget(open_page("Query"), "multiselect", "Runs").options
    assert run.name in widget(open_page("Compare"), "multiselect", "Runs").options
    for page in ("Embeddings", "Attention"):
        assert run.name not in widget(open_page(page), "selectbox", "Run").options
    page = open_page("Train", model="frequency", run="counted")
    assert any("no epochs" in caption.value for caption in page.caption)
    assert "epoch" not in page.success[0].value


@pytest.mark.parametrize(
    "model",
    ["frequency", own_methods.Mirror, own_methods.Tuned, own_methods.Roles, own_methods.Spreads],
)
def test_models_without_an_entity_table_pass_their_checks(model):
    table = kgc.check_model(model)
    assert table["passed"].all(), table["problem"].tolist()
    assert predictor_checks.carries_over.__doc__ in table["check"].tolist()


@pytest.mark.parametrize(
    ("model", "check"),
    [
        (own_methods.ClaimsNewRelations, predictor_checks.carries_over),
        (own_methods.HidesOneDirection, training_checks.hides_its_batch),
        (own_methods.Unseeded, predictor_checks.is_its_stored_weights),
        (own_methods.Forgetful, predictor_checks.is_its_stored_weights),
    ],
)
def test_a_wrong_method_fails_its_check(model, check):
    table = kgc.check_model(model)
    assert table["check"][~table["passed"]].tolist() == [check.__doc__]


def test_a_method_of_ones_own_is_fitted_validated_stored_and_resumed():
    data = dataset_of(
        ["a r b", "b r a", "c r d", "d r c", "e r f", "g r h"], valid=["h r g"], test=["f r e"]
    )
    run = train(data, own_methods.Mirror, smoothing=2)
    assert run.evaluate()["mrr"][0] == 1
    assert run.folder.state().curve("mrr") == {0: 1}
    assert run.predict("f", "r", top=1)["score"][0] == pytest.approx(4.01 / (6 + 2))

    with pytest.raises(KeyboardInterrupt):
        train(data, own_methods.InTwoGoes, name="two", smoothing=2)
    assert kgc.resume("two", progress=False).predict("f", "r").equals(run.predict("f", "r"))
    assert kgc.train_on_all_facts(run, progress=False).settings["all_facts"]


def test_a_method_gets_its_parent_and_its_state_is_not_overwritten():
    run = train(own_dataset(), own_methods.LongVectors)
    parent = kgc.load_run("own-distmult-start")
    lengths = np.linalg.norm(np.stack(parent.embeddings()["vector"]), axis=1)
    assert run.predict("e1", "r0", top=None)["score"].tolist() == pytest.approx(
        sorted(lengths)[::-1]
    )
    assert run.record.parents == [parent.record.recipe]


def test_a_neural_model_needs_no_entity_table(tmp_path):
    run = train("world", own_methods.Roles, dim=8, epochs=2, batch_size=2048, test_sample=200)
    assert run.record.parameters == 22 * 8 + 8 + 22 * 8
    assert run.history["loss"].is_monotonic_decreasing
    assert run.abilities == {"answers", "new entities"}
    assert "embeddings" not in run.files()


def test_an_entity_table_that_a_model_ignores_is_not_exported():
    run = train(own_dataset(), own_methods.IgnoresItsTable, dim=4, epochs=1)
    assert "embeddings" not in run.files()
    with pytest.raises(kgc.KgcError, match="has no embeddings"):
        run.embeddings()
    problems = " ".join(kgc.check_model(own_methods.IgnoresItsTable)["problem"])
    assert "derives from NeuralModel" in problems


def test_another_revision_is_another_run(monkeypatch):
    data = own_dataset()
    first = train(data, own_methods.Mirror)
    with pytest.raises(KeyboardInterrupt):
        train(data, own_methods.InTwoGoes, name="unfinished")
    monkeypatch.setattr(own_methods.Mirror, "revision", 2)
    second = train(data, own_methods.Mirror)
    assert json.loads((second.path / "run.json").read_text())["revision"] == 2
    assert first.record.key != second.record.key
    assert len(first.predict("e1", "r0")) == 10
    with pytest.raises(kgc.KgcError, match="began with revision 1"):
        kgc.resume("unfinished", progress=False)


def test_the_manuals_models_pass_their_checks():
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/own-models.md").read_text(), re.S)
    namespace = {"__name__": "manual"}
    for example in examples:
        exec(example, namespace)
    for name in ("HolE", "Roles", "Mirror"):
        table = kgc.check_model(namespace[name])
        assert table["passed"].all(), (name, table["problem"].tolist())


def test_typed_values_keep_their_letters_and_choices_match_in_any_case():
    own_dataset()
    settings = ["--set", "norm=l1", "tried=0.5,2", "label=Mixed/Case", "select_by=MRR"]
    assert main(["train", "own", "tests.methods.own_methods:Tuned", "--name", "a", *settings]) == 0
    expected = {"norm": "L1", "tried": [0.5, 2], "label": "Mixed/Case", "select_by": "mrr"}
    assert kgc.load_run("a").settings.items() >= expected.items()


def test_an_edit_that_moves_only_wrong_candidates_is_noticed(monkeypatch):
    run = train(own_dataset(), own_methods.Mirror)
    scores = own_methods.MirrorPredictor.scores

    def edited(self, entity, relation):
        changed = scores(self, entity, relation) + 1
        row, answers = self.graph.answers.members(self.graph.query_key(entity, relation))
        changed[row, answers] -= 1
        changed[range(len(entity)), entity] -= 1
        return changed

    monkeypatch.setattr(own_methods.MirrorPredictor, "scores", edited)
    with pytest.raises(kgc.KgcError, match="no longer gives the scores"):
        run.predict("e1", "r0")


def test_a_fault_in_a_plug_ins_load_is_not_called_damage(monkeypatch):
    monkeypatch.setattr(own_methods.MirrorPredictor, "state", lambda self: {})
    with pytest.raises(kgc.KgcError, match=r"KeyError in own_methods.py, line \d+: 'confidence'"):
        train(own_dataset(), own_methods.Mirror).predict("e1", "r0")
