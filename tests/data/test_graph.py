import torch
from hypothesis import given
from hypothesis import strategies as st

from kgc_core.data.graph import Graph, PairIndex

small = st.integers(0, 6)


@given(st.lists(st.tuples(small, small), min_size=1), st.lists(small, min_size=1))
def test_groups_agree_with_a_set_of_pairs(pairs, keys):
    groups, asked = PairIndex(*torch.tensor(pairs).T, 7), torch.tensor(keys)
    row, member = groups.members(asked)
    expected = [(i, m) for i, key in enumerate(keys) for m in range(7) if (key, m) in pairs]
    assert list(zip(row.tolist(), member.tolist(), strict=True)) == expected
    present = groups.contains(asked[:, None], torch.arange(7))
    assert [tuple(place) for place in present.nonzero().tolist()] == expected


def test_samples_cover_a_keys_members_and_no_others():
    torch.manual_seed(0)
    groups = PairIndex(torch.tensor([0, 0, 0, 2]), torch.tensor([1, 3, 4, 0]), 5)
    drawn = groups.sample(torch.tensor([2, 0]), 100)
    assert [set(row) for row in drawn.tolist()] == [{0}, {1, 3, 4}]


def test_each_fact_is_two_edges():
    graph = Graph(torch.tensor([[0, 1, 2], [0, 1, 1]]), 4, 2)
    assert graph.edges.tolist() == [[0, 1, 2], [0, 1, 1], [2, 3, 0], [1, 3, 0]]
    assert graph.degree.tolist() == [2, 1, 1, 0]
    assert graph.answers_per_query.tolist() == [0, 2, 0, 1]
