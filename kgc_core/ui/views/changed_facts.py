"""Training facts that the user hides, and facts that they add. Both are kept in the URL."""

from collections.abc import Iterable, Sequence

import streamlit as st

from kgc_core.data.dataset import COLUMNS, Dataset
from kgc_core.ui import pickers, url
from kgc_core.ui.explaining import Fact, as_param, from_param
from kgc_core.ui.text import code
from kgc_core.ui.views.reasons import fact_text

FORM_PARAMS = ["new-head", "new-relation", "new-tail"]
PARAMS = ["hide", "add", *FORM_PARAMS]
MAX_OWN_FACTS = 100


def _has_ids(data: Dataset, fact: Fact) -> bool:
    head, relation, tail = fact
    entities = data.entities.ids
    return head in entities and tail in entities and relation in data.relations.ids


def _in_training(data: Dataset, fact: Fact) -> bool:
    of_head = data.train[data.train["head"] == fact[0]]
    return fact in of_head[COLUMNS].itertuples(index=False, name=None)


def read(data: Dataset, param: str) -> tuple[Fact, ...]:
    """Return the facts that the URL lists under "hide" or "add". Others are dropped, and named."""
    facts = []
    for text in url.params().get(param, []):
        fact = from_param(text)
        if fact and _has_ids(data, fact) and (param == "add" or _in_training(data, fact)):
            facts.append(fact)
        else:
            url.warn(f"There is no fact {code(text[:100])} to {param} here.")
    distinct = tuple(dict.fromkeys(facts))
    url.update({param: [as_param(fact) for fact in distinct] or None})
    return distinct


def append(param: str, text: str) -> None:
    """Put one more fact in the URL under "hide" or "add"."""
    url.update({param: [*url.params().get(param, []), text]})


def _options(data: Dataset, facts: Iterable[Fact]) -> dict[str, str]:
    return {as_param(fact): fact_text(data, fact) for fact in facts}


def hide_form(data: Dataset, suggested: Sequence[Fact], given: str) -> None:
    """Draw a choice of facts to hide, among those suggested and the given entity's own."""
    train = data.train[COLUMNS]
    own = train[(train["head"] == given) | (train["tail"] == given)][:MAX_OWN_FACTS]
    facts = [*suggested, *own.itertuples(index=False, name=None)]
    about = "The facts behind the reasons come first, then those of the entity asked about."
    url.choices(
        "Hidden facts",
        "hide",
        _options(data, facts),
        placeholder="Choose a fact to hide",
        help=about,
        select_all=False,
    )


def add_form(data: Dataset, added: Sequence[Fact], suggested: Fact) -> None:
    """Draw the facts that were added, and a form for another, which begins as `suggested`."""
    if added:
        url.choices("Added facts", "add", _options(data, added))
    entities, relations = data.entities, data.relations
    with st.container(border=True):
        head = pickers.entity(data, "New fact's head", "new-head", entities.find(suggested[0]))
        labels = dict(zip(relations.ids, relations.labels, strict=True))
        relation = url.choice(
            "New fact's relation", "new-relation", labels, suggested[1], filter_mode="contains"
        )
        tail = pickers.entity(data, "New fact's tail", "new-tail", entities.find(suggested[2]))
        fact = entities.ids[head], relation, entities.ids[tail]
        is_there = fact in added or _in_training(data, fact)
        about = "The graph has this fact already." if is_there else None
        if st.button("Add this fact", icon=":material/add:", disabled=is_there, help=about):
            append("add", as_param(fact))
            st.rerun()
