"""Names stay literal in Markdown and in charts, and stay different when they are shortened."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from kgc_core.ui.text import chart_text, code, escape_markdown, path_end, short_names

NAMES = ["_hypernym_", "![x](http://127.0.0.1:1/x)", "<b>b</b>", "a `tick`` b", "A$AP *and* Ke$ha"]


def pieces(markdown):
    tokens = MarkdownIt().parseInline(markdown)[0].children
    return [(token.type, token.content) for token in tokens]


@pytest.mark.parametrize("name", NAMES)
def test_names_stay_text_in_markdown(name):
    assert pieces(code(name)) == [("code_inline", name)]
    [(kind, text)] = pieces(escape_markdown(name))
    assert (kind, text.replace("\u2060", "")) == ("text", name)


def test_names_stay_text_in_charts():
    assert chart_text(['<a href="x">R&D', "/film/film/genre"], 15) == [
        '&lt;a href="x"&gt;R&amp;D',
        "…/film/genre",
    ]


def test_only_a_path_is_cut_for_a_narrow_table():
    assert path_end("/film/film/release_date_s./film/release_region") == "…/release_region"
    assert path_end("derivationally related form") == "derivationally related form"


def test_names_are_cut_between_words():
    names = [
        "The Next Best Thing",
        "/award/award_nomination/nominated_for",
        "/a/gdp_per_capita_now",
    ]
    assert short_names(names, 18) == ["The Next Best…", "…/nominated_for", "…/gdp_per_capita…"]


@given(st.lists(st.text("ab/-. ", max_size=30), unique=True), st.integers(5, 20))
def test_different_names_stay_different(names, width):
    assert len(set(short_names(names, width))) == len(names)


def test_names_that_begin_or_end_alike_keep_what_tells_them_apart():
    runs = [f"filter-shapes-mf-convkb-filters{mix}-seed0" for mix in ("8.4.4", "0.8.8")]
    assert short_names(runs, 20) == ["…filters8.4.4-seed0", "…filters0.8.8-seed0"]
    paths = [f"/award/{middle}./award/award_honor/award_winner" for middle in ("won", "winners")]
    assert short_names(paths, 20) == ["won/…/award_winner", "winners/…/award_winner"]
