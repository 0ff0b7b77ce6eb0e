import networkx as nx
from hypothesis import given
from hypothesis import strategies as st

from kgc_core.inference.paths import training_paths
from tests.helpers import dataset_of

entities = st.sampled_from("abcdefgh")
facts = st.lists(
    st.tuples(entities, st.sampled_from("rs"), entities).map(" ".join), max_size=14, unique=True
)


@given(facts)
def test_paths_are_chains_of_training_facts_and_the_first_is_a_shortest(train):
    data = dataset_of([*train, "a r x", "b r y"], test=["a t b"])
    paths = training_paths(data, data.entities.find("a"), data.entities.find("b"))
    graph = nx.from_pandas_edgelist(data.train, "head", "tail")
    distance = nx.single_source_shortest_path_length(graph, "a", cutoff=3).get("b", 0)
    assert (paths["path"] == 1).sum() == distance
    for _, path in paths.groupby("path"):
        stops = [*path["source"], "b"]
        assert stops == ["a", *path["target"]]
        assert len(set(stops)) == len(stops)
        for step in path.itertuples():
            if step.forward:
                assert f"{step.source} {step.relation} {step.target}" in train
            else:
                assert f"{step.target} {step.relation} {step.source}" in train


def test_a_path_through_a_hub_comes_after_one_that_avoids_it():
    data = dataset_of(["a r hub", "b r hub", "x r hub", "y r hub", "a s quiet", "quiet s b"])
    assert list(training_paths(data, 0, 1).query("step == 1")["target"]) == ["quiet", "hub"]
