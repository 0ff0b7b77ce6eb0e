"""What has to be said wherever a run from outside is shown, and what its data cannot tell."""

from kgc_core.errors import KgcError, lookup
from kgc_core.evaluation.metrics import TIE_RULES
from kgc_core.runs.records import Record, State

_CAME_AS = {
    "scorer": "as a scoring function, whose scores were ranked here",
    "scores": "as scores, which were ranked here",
    "ranks": "as ranks, which its maker filtered",
}
_ONE_RANK = (
    "came with one rank a query, so its data do not tell how many candidates tied with an answer, "
    "or which tie rule was used."
)


def ties_known(record: Record) -> bool:
    """Return whether the run's counts say how many candidates tied with each answer."""
    return record.outside is None or record.outside.ties_known


def has_scores(record: Record) -> bool:
    """Return whether our ranker saw the run's scores."""
    return record.outside is None or record.outside.source != "ranks"


def origin_note(name: str, record: Record) -> str:
    """Return a sentence on how a run from outside came in, or "" for any other run."""
    if record.outside is None:
        return ""
    return (
        f"The run {name!r} was brought from outside {_CAME_AS[record.outside.source]}. "
        "How it was trained, and on which facts, is not known here."
    )


def unknown_ties_note(name: str) -> str:
    """Return the sentence for a run whose ties are not known."""
    return f"The run {name!r} {_ONE_RANK}"


def metric_notes(name: str, record: Record, state: State) -> list[str]:
    """Return the sentences that go with the metrics of a run from outside, and none for others."""
    if record.outside is None:
        return []
    notes = [origin_note(name, record)]
    if not record.outside.ties_known:
        notes.append(f"It {_ONE_RANK}")
    if record.outside.given_mrr is not None and state.mrr is not None:
        notes.append(
            "A rank such as 2.5 counts half as 2 and half as 3, which makes its MRR "
            f"{state.mrr:.4f}, where the mean of 1/rank is {record.outside.given_mrr:.4f}."
        )
    return notes


def check_protocol(
    name: str, record: Record, ties: str = "random", remove_own: bool = False
) -> None:
    """Refuse a variant of the protocol that the run's data are too few for."""
    rule = lookup("tie rule", ties, TIE_RULES)
    if rule != "random" and not ties_known(record):
        raise KgcError(f"{unknown_ties_note(name)} So it has no figures under the rule {rule!r}.")
    if remove_own and not has_scores(record):
        raise KgcError(
            f"The run {name!r} came as ranks, so its data do not tell where a query's own entity "
            "stood, and that cannot be removed."
        )
