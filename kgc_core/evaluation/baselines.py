"""What a model has to beat: guessing, and answering with whatever is commonest."""

from typing import NamedTuple

import pandas as pd

from kgc_core.evaluation.intervals import interval
from kgc_core.evaluation.metrics import per_query


def baseline_counts(counts: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return the counts that each baseline gets on the same queries."""
    return {
        "frequency": counts.assign(
            better=counts["frequency_better"], tied=counts["frequency_tied"]
        ),
        "chance": counts.assign(better=0, tied=counts["candidates"] - 1),
    }


class Verdict(NamedTuple):
    """A run's comparison with the frequency baseline, as a flag and as a sentence.

    It is `better` if the 95% interval of its gain in MRR is above zero.
    """

    better: bool
    text: str


def against_frequency(counts: pd.DataFrame) -> Verdict:
    """Return whether the run with these counts beats the frequency baseline."""
    run = per_query(counts)[["mrr"]]
    baseline = per_query(baseline_counts(counts)["frequency"])[["mrr"]]
    fact_ids = counts.groupby(["head", "relation", "tail"]).ngroup().to_numpy()
    lowest_gain = interval((run - baseline).to_numpy(), fact_ids)[0, 0]
    mrr = run["mrr"].mean()
    baseline_mrr = baseline["mrr"].mean()
    figures = f"test MRR {mrr:.3f} against {baseline_mrr:.3f}"
    if lowest_gain > 0:
        return Verdict(True, f"This run beats the frequency baseline: {figures}.")
    if run.equals(baseline):
        return Verdict(
            False,
            "This run is nothing but the frequency baseline, or ranks exactly like it: it names a "
            f"relation's commonest answers, whatever the entity. Test MRR {mrr:.3f}.",
        )
    how = "no better" if mrr <= baseline_mrr else "not clearly better"
    return Verdict(
        False,
        f"This run is {how} than the frequency baseline, which always names a relation's "
        f"commonest answers: {figures}, on {len(counts):,} queries. Treat its answers as guesses.",
    )
