"""The Reasons page: why an answer got its score, what would change it, and the rules."""

from dataclasses import dataclass

import pandas as pd
import streamlit as st

from kgc_core.api import Run
from kgc_core.data.dataset import COLUMNS, Dataset
from kgc_core.inference.completions import Query, require_known
from kgc_core.models.abilities import Ability
from kgc_core.ui import caches, explaining, pickers, shell, url, widgets
from kgc_core.ui.charts import reasons as charts
from kgc_core.ui.explaining import BASE_PART, Fact, Question, as_param, part_name, record
from kgc_core.ui.text import code, escape_markdown
from kgc_core.ui.views import answers, changed_facts, reasons
from kgc_core.words import counted, in_words

VIEWS = {"why": "Why", "why-not": "Why not another", "what-if": "What if", "rules": "Rules"}
OF_ONE_QUERY = ["rival", "part", *changed_facts.PARAMS]
TRUTH = {
    "": "The data does not have this fact.",
    "train": "The fact is in its graph already.",
    "valid": "The fact is true, and was hidden from it.",
    "test": "The fact is true, and was hidden from it.",
}
MAX_LISTED = 50
MAX_RULES = 500


@dataclass(frozen=True)
class Case:
    """One answer to a question, by id, and the run that is asked."""

    run: Run
    data: Dataset
    question: Question
    answer: str

    @property
    def ranking(self) -> pd.DataFrame:
        return caches.ranked_answers(self.run, self.question)

    @property
    def parts(self) -> pd.DataFrame:
        return caches.score_parts(self.run, self.question, self.answer)

    @property
    def fact(self) -> Fact:
        return self.question.fact(self.answer)

    @property
    def follows_changes(self) -> bool:
        """Whether facts can be hidden and added."""
        return Ability.NEW_ENTITIES in self.run.abilities

    @property
    def label(self) -> str:
        return self.data.entities.label_of(self.answer)

    def unchanged(self) -> "Case":
        """Return the same answer, on the training graph as it is."""
        return Case(self.run, self.data, self.question.unchanged(), self.answer)

    def best_other(self) -> str:
        """Return the best other candidate, one that makes no known fact if there is any."""
        others = self.ranking.drop(self.answer, errors="ignore")
        others = others.sort_values("known", kind="stable")
        return str(others.index[0]) if len(others) else self.answer

    def contributions(self) -> pd.Series:
        """Return the parts of the score by name, beginning with the one that needs no evidence."""
        parts = self.parts.sort_values("part", key=lambda part: part != BASE_PART, kind="stable")
        return pd.Series(parts["contribution"].to_numpy(), parts["part"].map(part_name))


def finding(case: Case, query: Query) -> str:
    """Return sentences on the answer's rank, its strongest reason, and whether it is true."""
    row = case.ranking.loc[case.answer]
    truth = TRUTH[str(row["split"])]
    rank = "first" if row["rank"] == 1 else f"at {row['rank']:,g}"
    if case.ranking["known"].loc[: case.answer].iloc[:-1].any():
        rank += ", other true answers aside"
    opening = (
        f"For {answers.query_markdown(case.data, query)} the Reasoner ranks "
        f"**{code(case.label)} {rank}**."
    )
    part = explaining.strongest_part(case.parts)
    if part is None:
        return f"{opening} Little or no evidence speaks for it. {truth}"
    if pd.isna(part["cases"]):
        return f"{opening} Above all, it has {escape_markdown(part['rule'])}. {truth}"
    chain = explaining.first_chain(part["facts"], (case.question.given, case.answer))
    return (
        f"{opening} Its strongest reason: {reasons.facts_markdown(case.data, chain)}. That pattern "
        f"holds in **{record(part)}**. {truth}"
    )


def changes_note(question: Question) -> None:
    """Say how the graph was changed, with a button that undoes it."""
    changes = [
        f"{counted(len(facts), 'fact')} {how}"
        for facts, how in ((question.without, "hidden"), (question.adding, "added"))
        if facts
    ]
    if not changes:
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f":material/edit: **With {in_words(changes)}.**", width="content")
        if st.button("Restore the graph", icon=":material/undo:"):
            url.update({"hide": None, "add": None})
            st.rerun()


def chains_graph(case: Case) -> None:
    """Draw the facts behind one part of the score. A click on one hides it."""
    evidence = explaining.evidence_parts(case.parts).set_index("part")
    if evidence.empty:
        st.markdown("No chain of facts counts towards this score, so there is none to draw.")
        return
    if url.get("part") not in evidence.index:  # hiding a fact can take a whole part away
        url.update({"part": None})
    options = {part: part_name(part) for part in evidence.index}
    chosen = evidence.index[0]
    if len(options) > 1:
        chosen = url.choice("Show the facts behind", "part", options, width=220)
    facts = evidence["facts"][chosen]
    table = pd.DataFrame([case.data.fact_labels(fact) for fact in facts], columns=COLUMNS)
    table["key"] = [as_param(fact) for fact in facts]
    asked = case.data.fact_labels(case.fact)

    def hide(point: list[str]) -> None:
        if not case.follows_changes:
            return
        added = url.params().get("add", [])
        if point[0] in added:
            url.update({"add": [text for text in added if text != point[0]] or None})
        else:
            changed_facts.append("hide", point[0])

    widgets.responsive_chart(
        charts.chains(table, asked, case.question.side, narrow=False),
        charts.chains(table, asked, case.question.side, narrow=True),
        "chains",
        hide,
    )
    hint = " Click one's relation to hide it." if case.follows_changes else ""
    st.caption(f"Solid arrows are facts in the graph.{hint}")


def answers_table(case: Case, compared: bool = False) -> None:
    """Draw the best answers, if `compared` beside their scores on the unchanged graph."""
    top = case.ranking[:MAX_LISTED]
    is_added = [case.question.fact(entity) in case.question.adding for entity in top.index]
    table = pd.DataFrame(
        {
            "answer": [case.data.entities.label_of(entity) for entity in top.index],
            "known": top["split"]
            .map(answers.SPLIT_MARKS)
            .mask(pd.Series(is_added, top.index), "added")
            .to_numpy(),
            "score": top["score"].to_numpy(),
        }
    )
    if compared:
        table["before"] = case.unchanged().ranking["score"].reindex(top.index).to_numpy()
    columns = {name: widgets.number_column(name.title(), "%.1f") for name in ("score", "before")}
    row = widgets.table(table, "answers", rows=7, clickable=True, **columns)
    st.caption(f"{answers.LEGEND} Click an answer for its reasons.")
    if row is not None:
        url.update({"ask": case.question.side, case.question.side: top.index[row]})
        st.rerun()


def why(case: Case) -> None:
    """Draw the answer's chains, the parts of its score, and the other answers."""
    left, right = st.columns([3, 2], gap="large")
    with left:
        chains_graph(case)
        st.subheader("The reasons", anchor=False)
        reasons.parts_list(case.data, case.parts, case.fact)
    with right:
        st.markdown("**The parts add up to the score**")
        widgets.chart(charts.waterfall(case.contributions()), "parts-of-the-score")
        st.subheader("The best answers", anchor=False)
        answers_table(case)


def why_not(case: Case) -> None:
    """Draw the parts of the answer's score beside those of another candidate."""
    entities = case.data.entities
    left, right = st.columns([2, 3], gap="large")
    with left:
        index = pickers.entity(case.data, "Other answer", "rival", entities.find(case.best_other()))
    rival = Case(case.run, case.data, case.question, entities.ids[index])
    if rival.answer == case.answer:
        left.info("That is the same answer. Choose another to compare it with.")
        return
    table = pd.DataFrame({side.label: side.contributions() for side in (case, rival)})
    order = dict.fromkeys([*case.contributions().index, *table.index])
    table = table.loc[list(order)].fillna(0)
    winner, loser = table.sum().sort_values(ascending=False, kind="stable").index
    gaps = table[winner] - table[loser]
    decisive = gaps.idxmax()
    if gaps.sum() < 0.05:
        left.markdown(f"{code(winner)} and {code(loser)} score all but the same.")
    else:
        left.markdown(
            f"**{code(winner)}** beats **{code(loser)}** by **{gaps.sum():.1f}**. The part that "
            f"favours it most is **{escape_markdown(str(decisive).lower())}**: "
            f"{table[winner][decisive]:+z.1f} against {table[loser][decisive]:+z.1f}."
        )
    with right:
        widgets.chart(charts.side_by_side(table), "two-answers")
    for side, column in zip((case, rival), st.columns(2, gap="large"), strict=True):
        with column:
            st.markdown(f"**The reasons of {code(side.label)}**")
            reasons.parts_list(case.data, side.parts, side.fact)


def suggested_addition(case: Case) -> Fact:
    """Return a fact of the strongest reason, turned so that it speaks for the runner-up."""
    part = explaining.strongest_part(case.parts)
    facts = [] if part is None else part["facts"]
    head, relation, tail = next((fact for fact in facts if case.answer in fact[::2]), case.fact)
    if tail == case.answer:
        return head, relation, case.best_other()
    return case.best_other(), relation, tail


def what_if(case: Case, can_answer: bool) -> None:
    """Draw forms that hide and add facts, beside the answers that then result."""
    if not case.follows_changes:
        st.info("This run has learnt about single entities, so a changed graph takes training.")
        return
    question, before = case.question, case.unchanged()
    shown = [before, case] if can_answer else [before]
    behind = [fact for one in shown for facts in one.parts["facts"] for fact in facts]
    hideable = [*(fact for fact in behind if fact not in question.adding), *question.without]
    left, right = st.columns(2, gap="large")
    with left:
        changed_facts.hide_form(case.data, hideable, question.given)
        changed_facts.add_form(case.data, question.adding, suggested_addition(before))
    if not can_answer:
        return
    with right:
        is_changed = question != before.question
        if is_changed:
            old, new = (one.ranking.loc[case.answer] for one in (before, case))
            rank = "stays at" if old["rank"] == new["rank"] else f"from {old['rank']:,g} to"
            st.markdown(
                f"The score of {code(case.label)} goes from {old['score']:z.1f} to "
                f"**{new['score']:z.1f}**, and its rank {rank} "
                f"**{new['rank']:,g}**."
            )
        else:
            st.markdown("Hide a fact or add one. The answers change at once, with no training.")
        answers_table(case, compared=is_changed)


def pair_text(data: Dataset, fact: Fact | None) -> str:
    """Return a fact's head and tail as text, or "" for no fact."""
    if fact is None:
        return ""
    head, _, tail = data.fact_labels(fact)
    return f"{head} → {tail}"


def rules(case: Case) -> None:
    """Draw a searchable table of the surest rules for the query's relation."""
    data = case.data
    relation = data.fact_labels(case.fact)[1]
    with st.spinner("Finding examples of the rules…"):
        table = caches.rules(case.run, case.question.relation, MAX_RULES)
    if table.empty:
        st.info(f"No path rule was found for {code(relation)}.")
        return
    st.markdown(
        f"**X** {code(relation)} **Y**, if… The {counted(len(table), 'surest rule')}, as counted "
        "in training. A counter-example is what a rule predicts and the training graph lacks."
    )
    shown = table[["true_in", "cases"]].assign(
        condition=table["rule"].str.removeprefix(f"X {relation} Y, if "),
        example=[pair_text(data, fact) for fact in table["example"]],
        counter_example=[pair_text(data, fact) for fact in table["counter_example"]],
        side=table["side"],
    )
    about = "Words of a rule or of its examples"
    text = url.text("Find a rule", "find", placeholder=about, type="search", width=360)
    searched = shown["condition"] + " " + shown["example"] + " " + shown["counter_example"]
    for word in text.split():
        searched = searched[searched.str.contains(word, case=False, regex=False)]
    if searched.empty:
        st.info(f"None of these rules has {code(text)} in it.")
        return
    shown = shown.loc[searched.index]
    widgets.table(
        shown,
        "rules",
        download=shown.assign(rule=table["rule"]).drop(columns="condition"),
        condition=st.column_config.TextColumn("If", width=520),
        example=st.column_config.TextColumn("Example, X → Y", width=220),
        counter_example=st.column_config.TextColumn("Counter-example", width=220),
        side=st.column_config.TextColumn("Finds the", help="The end of a fact that it predicts."),
    )


def chosen_case(run: Run, data: Dataset, example: tuple[int, int, int]) -> tuple[Query, Case]:
    """Draw the choice of a query and of an answer, and return them."""
    query = pickers.query(data, ["tail", "head"], OF_ONE_QUERY, example)
    run_scores = answers.scores(run, query)
    with st.columns([1, 3, 3])[1]:
        answer = pickers.answer(data, query, answers.default_answer(data, query, run_scores))
    require_known(run.trained(), data.entities, answer)
    params = pickers.as_params(data, query)
    question = Question(
        params["head" if query.missing == "tail" else "tail"],
        params["relation"],
        query.missing,
        changed_facts.read(data, "hide"),
        changed_facts.read(data, "add"),
    )
    return query, Case(run, data, question, data.entities.ids[answer])


def keeps_a_fact(case: Case) -> bool:
    """Return whether the relation and both ends are each still in a fact of the changed graph."""
    if not case.question.without:
        return True
    train = case.data.train[COLUMNS]
    is_hidden = pd.MultiIndex.from_frame(train).isin(case.question.without)
    added = pd.DataFrame(list(case.question.adding), columns=COLUMNS, dtype="str")
    facts = pd.concat([train[~is_hidden], added])
    head, relation, tail = case.fact
    entities = pd.concat([facts["head"], facts["tail"]])
    return all(
        (column == name).any()
        for column, name in ((entities, head), (facts["relation"], relation), (entities, tail))
    )


with shell.page(
    "Reasons",
    "The Reasoner scores an answer by weighing evidence that it has counted in the graph, so it "
    "can show why.",
):
    dataset = pickers.dataset_name()
    runs = pickers.finished_runs(dataset, [Ability.REASONS], kind="reasoner")
    data = pickers.dataset(dataset)
    with st.sidebar:
        run = pickers.run(runs, f"{dataset}-reasoner")
    if Ability.NEW_ENTITIES not in run.abilities:
        url.update(dict.fromkeys(changed_facts.PARAMS))
    with st.container(), st.spinner(f"Finding an example. {reasons.COMPILING}"):
        example = caches.clear_example(run)
    finding_area = st.container()
    query, case = chosen_case(run, data, example)
    can_answer = keeps_a_fact(case)
    with finding_area.container(border=True), st.spinner("Weighing the evidence…"):
        changes_note(case.question)
        if can_answer:
            st.markdown(finding(case, query))
        else:
            st.info(
                "That hides every fact of this head, relation or tail, so nothing is left to go by."
            )
    if caveat := run.caveat():
        st.caption(f":material/warning: {escape_markdown(caveat)}")
    view = url.tabs(VIEWS)
    if view == "what-if":
        what_if(case, can_answer)
    elif view == "rules":
        rules(case)
    elif can_answer:
        {"why": why, "why-not": why_not}[view](case)
