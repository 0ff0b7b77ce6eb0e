import pytest
from markdown_it import MarkdownIt

from kgc_core.ui.text import chart_text, code, path_end, prose

NAMES = ["_hypernym_", "![x](http://127.0.0.1:1/x)", "<b>b</b>", "a `tick`` b", "A$AP *and* Ke$ha"]


def pieces(markdown):
    tokens = MarkdownIt().parseInline(markdown)[0].children
    return [(token.type, token.content) for token in tokens]


@pytest.mark.parametrize("name", NAMES)
def test_names_stay_text_in_markdown(name):
    assert pieces(code(name)) == [("code_inline", name)]
    [(kind, text)] = pieces(prose(name))
    assert (kind, text.replace("\u2060", "")) == ("text", name)


def test_names_stay_text_in_charts():
    assert chart_text(['<a href="x">R&D', "/film/film/genre"], 15) == [
        '&lt;a href="x"&gt;R&amp;D',
        "…ilm/film/genre",
    ]


def test_only_a_path_is_cut_for_a_narrow_table():
    assert path_end("/film/film/release_date_s./film/release_region") == "…film/release_region"
    assert path_end("derivationally related form") == "derivationally related form"
