import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import normalize

import kgc_core as kgc
from kgc_core.analysis import projections
from kgc_core.analysis.comparison import compare
from kgc_core.analysis.filters import studies, table_4_mixes
from kgc_core.jobs.queue import MAPS
from kgc_core.jobs.submit import map_pending, submit_map
from kgc_core.runs.trained import load_trained
from tests.helpers import array, train_tiny, wait_until


@pytest.mark.parametrize("side", ["head", "tail"])
def test_attention_is_over_exactly_the_training_facts(world, side):
    table = kgc.load_run("world-reinceptione").explain(relation="speaks", **{side: "Spain"})
    assert table.groupby("attention")["weight"].sum().tolist() == pytest.approx([1, 1, 1], abs=1e-4)
    seen = [
        [row.entity, row.relation, "Spain"][:: 1 if row.direction == "in" else -1]
        for row in table[table["attention"] == "neighbours"].itertuples()
    ]
    about = "head == 'Spain' or tail == 'Spain'"
    assert len(world.test.query(about)) > 0
    assert sorted(seen) == sorted(world.train.query(about).to_numpy().tolist())
    speaks = world.train.query("relation == 'speaks'")
    for end in ("head", "tail"):
        assert set(table[table["attention"] == f"{end}s"]["entity"]) == set(speaks[end])


def test_only_attending_models_explain():
    with pytest.raises(kgc.KgcError, match="no attention"):
        kgc.load_run("world-inceptione").explain(head="Spain", relation="speaks")


def test_runs_are_compared_on_the_queries_they_share():
    whole, sample = train_tiny(test_sample=0), train_tiny(test_sample=60)
    table = compare({"whole": whole.counts(), "sample": sample.counts()}, baselines=True)
    assert list(table["run"]) == ["whole", "sample", "frequency baseline", "chance baseline"]
    assert set(table["queries"]) == {60}
    assert table["mrr"][0] == table["mrr"][1] != whole.evaluate()["mrr"][0]


def test_a_study_holds_runs_that_differ_in_filters_and_seed_alone():
    mine = [train_tiny("mf-convkb", filters="0,2"), train_tiny("mf-convkb", filters=2, seed=1)]
    other = train_tiny("mf-convkb", filters="0,2", lr=0.5)
    shipped, *groups = ([folder.name for folder in group] for group in studies("world"))
    assert groups == [[mine[1].name, mine[0].name], [other.name]]
    mixes = [tuple(kgc.load_run(name).settings["filters"]) for name in shipped]
    assert mixes == table_4_mixes(sum(mixes[0]))


def test_pca_and_neighbours_agree_with_scikit_learn():
    trained = load_trained(kgc.load_run("world-transe").folder)
    vectors = normalize(array(trained.model.entity.weight))
    expected = PCA(2, svd_solver="full").fit_transform(vectors)
    np.testing.assert_allclose(abs(projections.pca_map(trained)), abs(expected), atol=1e-3)
    nearest = np.argsort(-vectors @ vectors[7])[1:6]
    assert list(projections.nearest_entities(trained, 7, 5).index) == list(nearest)


def test_a_queued_umap_job_saves_a_map_that_keeps_neighbourhoods():
    run = train_tiny()
    assert projections.saved_umap(run.folder) is None
    submit_map(run.folder)
    wait_until(lambda: not map_pending(run.folder), seconds=600)
    assert MAPS.failure(run.record.id) is None
    plane = projections.saved_umap(run.folder).to_numpy()
    octant = (array(load_trained(run.folder).model.entity.weight)[:, :3] > 0) @ [1, 2, 4]
    assert (
        KNeighborsClassifier().fit(plane[::2], octant[::2]).score(plane[1::2], octant[1::2]) > 0.7
    )
    run.delete()
    assert projections.saved_umap(train_tiny(name=run.name, seed=1).folder) is None
