import itertools
import re

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import log_softmax

import kgc_core as kgc
from kgc_core.data.dataset import COLUMNS
from kgc_core.inference import discovery, domains
from kgc_core.models.base import QueryModel
from kgc_core.runs.trained import load_trained
from tests.helpers import all_scores, dataset_of, own_dataset, own_run, random_graph


def brute_force(run):
    """Return every fact in no split, best first, by the formula and from the raw scores."""
    data = kgc.load_dataset(run.dataset)
    entities, relations = list(data.entities.ids), list(data.relations.ids)
    log_p = log_softmax(all_scores(load_trained(run.folder).model), axis=2)
    known = set(map(tuple, data.facts[COLUMNS].to_numpy()))
    tails = data.train.value_counts(["head", "relation"])
    heads = data.train.value_counts(["tail", "relation"])
    rows = []
    for (h, head), (r, relation), (t, tail) in itertools.product(
        enumerate(entities), enumerate(relations), enumerate(entities)
    ):
        if (head, relation, tail) not in known and head != tail:
            counts = (1 + tails.get((head, relation), 0)) * (1 + heads.get((tail, relation), 0))
            score = (log_p[h, r, t] + log_p[t, r + len(relations), h] + np.log(counts)) / 2
            rows.append((head, relation, tail, score))
    return pd.DataFrame(rows, columns=[*COLUMNS, "score"]).sort_values("score", ascending=False)


def assert_same_facts(found, expected):
    assert found[COLUMNS].to_numpy().tolist() == expected[COLUMNS].to_numpy().tolist()
    assert list(found["score"]) == pytest.approx(list(expected["score"]), abs=1e-4)


@pytest.mark.parametrize("model", ["complex", "convkb"])
def test_the_list_is_the_top_of_a_full_sort_for_the_graph_a_relation_and_an_entity(model):
    settings = {"warm_epochs": 0, "inverse_relations": False} if model == "convkb" else {}
    run = own_run(model, **settings)
    everything = brute_force(run)
    assert_same_facts(run.discover(top=25), everything[:25])
    assert_same_facts(
        run.discover(relation="r1", top=10), everything.query("relation == 'r1'")[:10]
    )
    assert_same_facts(
        run.discover(entity="e3", top=10), everything.query("head == 'e3' or tail == 'e3'")[:10]
    )


def test_neither_batches_nor_a_small_pool_nor_the_length_change_the_top(monkeypatch):
    run = own_run()
    top = run.discover(top=15)
    assert_same_facts(top, run.discover(top=300)[:15])
    monkeypatch.setattr(QueryModel, "ranking_batch_size", lambda model: 7)
    monkeypatch.setattr(discovery, "POOL", 200)
    assert_same_facts(run.discover(top=15), top)


@pytest.mark.parametrize("scope", [{}, {"entity": "e3"}])
def test_a_pool_too_small_for_the_top_is_enlarged_or_else_reported(monkeypatch, scope):
    run = own_run()
    everything = brute_force(run)
    if scope:
        everything = everything.query("head == 'e3' or tail == 'e3'")
    monkeypatch.setattr(discovery, "POOL", 30)
    found = run.discover(top=25, **scope)
    assert_same_facts(found, everything[:25])
    assert "may be missing" not in found.attrs["notes"][0]
    monkeypatch.setattr(discovery, "LARGE_POOL", 31)
    assert "a better fact may be missing" in run.discover(top=25, **scope).attrs["notes"][0]


def test_conflicting_facts_take_no_room_from_the_others(monkeypatch):
    generator = np.random.default_rng(0)
    facts = [(f"p{n}", "born_in", f"c{n % 5}") for n in range(60)]
    facts += [
        (f"p{a}", "knows", f"p{b}") for a, b in generator.integers(60, size=(40, 2)) if a != b
    ]
    data = kgc.import_dataset(facts, "people")
    run = kgc.train(data, "complex", dim=4, epochs=1, progress=False)
    people = set(data.train["head"]) | set(data.train.query("relation == 'knows'")["tail"])
    allowed = brute_force(run).query("relation == 'knows'")
    allowed = allowed[allowed["head"].isin(people) & allowed["tail"].isin(people)]
    for name in ("POOL", "LARGE_POOL"):
        monkeypatch.setattr(discovery, name, 200)
    found = run.discover(top=8)
    assert_same_facts(found, allowed[:8])
    assert 'always has one: "born_in"' in found.attrs["notes"][2]


def test_relations_are_judged_many_at_a_time_and_as_they_would_be_alone(monkeypatch):
    triples = random_graph(40, 300, 600).triples.tolist()
    types = {f"e{n}": f"type{n % 3}" for n in range(20)}
    data = dataset_of([f"e{h} r{r} e{t}" for h, r, t in triples], entity_types=types)
    relations = torch.arange(2 * len(data.relations))
    subjects = [set() for _ in relations]
    for entity, relation, _ in data.graphs["train"].edges.tolist():
        subjects[relation].add(data.entities.ids[entity])

    def fits(entity, own):
        if entity in types:
            return types[entity] in map(types.get, own)
        others = (other for other in subjects if entity in other)
        return any(len(own & other) > min(len(own), len(other)) / 20 for other in others)

    expected = [[fits(entity, own) for entity in data.entities.ids] for own in subjects]
    everything = np.ones(len(data.entities), bool), np.ones(len(data.relations), bool)
    assert domains.DomainFilter(data, *everything).in_domain(relations).tolist() == expected
    assert len(list(domains.DomainFilter(data, *everything).blocks(relations))) == 1
    monkeypatch.setattr(domains, "BLOCK_CELLS", 50_000)
    assert domains.DomainFilter(data, *everything).in_domain(relations).tolist() == expected


def test_a_partial_search_says_so_and_its_scores_are_still_exact():
    run = own_run()
    found = run.discover(top=10, queries=20)
    assert "Asked 20 of 180 possible queries" in found.attrs["notes"][0]
    assert_same_facts(found, found[COLUMNS].merge(brute_force(run)))


def test_types_and_evidence_on_the_world_graph(world):
    found = kgc.load_run("world-complex").discover(relation="pays_in", top=30, conflicts=True)
    assert found.merge(world.facts, on=COLUMNS).empty
    assert set(found["head"].map(world.entity_types)) == {"city"}
    assert set(found["tail"].map(world.entity_types)) == {"currency"}
    for row in found.itertuples():
        first = row.evidence.split("; ")[0]
        assert first.startswith("No short chain") or (
            first.startswith(row.head) and first.endswith(row.tail)
        )
    assert found["probability"].is_monotonic_decreasing


def test_without_types_domains_follow_from_overlapping_relations():
    facts = [(f"p{n}", "has skill", f"s{n % 3}") for n in range(9)]
    kgc.import_dataset(facts + [(f"p{n}", "member of", f"t{n % 2}") for n in range(7)], "staff")
    found = kgc.train("staff", "complex", epochs=2, progress=False).discover("member of")
    assert set(found["head"].str[0] + found["tail"].str[0]) == {"pt"}
    assert {"p7", "p8"} <= set(found["head"])


def test_no_country_is_offered_a_second_capital(world):
    run = kgc.load_run("world-complex")
    has_one = world.facts.query("relation == 'has_capital'")
    assert run.discover("has_capital", conflicts=True)["head"].isin(has_one["head"]).any()
    found = run.discover("has_capital")
    assert not found["head"].isin(has_one["head"]).any()
    assert "a second answer" in " ".join(found.attrs["notes"])


def test_a_run_on_all_facts_claims_nothing_and_starts_no_other_run():
    held_out = own_run("convkb", warm_epochs=2, minutes=5)
    everything = kgc.train_on_all_facts(held_out, progress=False)
    assert kgc.train_on_all_facts(held_out, progress=False).name == everything.name
    assert len(load_trained(everything.folder).model.graph.triples) == len(own_dataset().facts)
    with pytest.raises(kgc.KgcError, match="no metrics: it trained on all facts"):
        everything.evaluate()
    assert everything.history["valid_mrr"].isna().all()
    assert kgc.runs_table().set_index("name")["mrr"].isna()[everything.name]
    assert everything.settings["minutes"] == 0
    found = everything.discover()
    assert found["probability"].isna().all()
    assert found.merge(own_dataset().facts, on=COLUMNS).empty

    later = own_run("convkb", warm_epochs=2, epochs=1)
    start = kgc.load_run(later.folder.state().warm_start)
    assert start.name != everything.folder.state().warm_start
    assert start.record.fingerprint == own_dataset().fingerprint


@pytest.mark.parametrize("model", ["complex", "dp-convkb", "reinceptione"])
def test_a_graph_too_sparse_to_split_trains_and_answers(model):
    kgc.import_dataset([(f"part{n}", "fits", f"slot{n}") for n in range(12)], "sparse")
    warm = {"warm_epochs": 2} if model != "complex" else {}
    run = kgc.train("sparse", model, progress=False, epochs=3, **warm)
    assert (run.status, run.has_metrics, len(run.history)) == ("done", False, 3)
    assert len(run.predict(head="part1", relation="fits")) == 10
    assert re.search("No probabilities.*unmeasured", " ".join(run.discover(top=3).attrs["notes"]))
    with pytest.raises(kgc.KgcError, match="sparse has no test facts"):
        kgc.compare([run])
