"""What a model has to beat: guessing, and answering with whatever is commonest."""

from typing import NamedTuple

import pandas as pd

from kgc_core.evaluation.intervals import interval
from kgc_core.evaluation.metrics import per_query


def baseline_counts(counts: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The counts that each baseline gets on the same queries."""
    return {
        "frequency": counts.assign(
            better=counts["frequency_better"], tied=counts["frequency_tied"]
        ),
        "chance": counts.assign(better=0, tied=counts["candidates"] - 1),
    }


class Verdict(NamedTuple):
    """`better`: the 95% interval of the gain in MRR over the frequency baseline is above zero."""

    better: bool
    text: str


def against_frequency(counts: pd.DataFrame) -> Verdict:
    own, baseline = (per_query(c)[["mrr"]] for c in (counts, baseline_counts(counts)["frequency"]))
    facts = counts.groupby(["head", "relation", "tail"]).ngroup().to_numpy()
    lowest_gain = interval((own - baseline).to_numpy(), facts)[0, 0]
    mrr, to_beat = own["mrr"].mean(), baseline["mrr"].mean()
    figures = f"test MRR {mrr:.3f} against {to_beat:.3f}"
    if lowest_gain > 0:
        return Verdict(True, f"This run beats the frequency baseline: {figures}.")
    if own.equals(baseline):
        return Verdict(
            False,
            "This run is no better than the frequency baseline, as it ranks exactly alike: it "
            f"always names a relation's commonest answers. Test MRR {mrr:.3f}.",
        )
    how = "no better" if mrr <= to_beat else "not clearly better"
    return Verdict(
        False,
        f"This run is {how} than the frequency baseline, which always names a relation's "
        f"commonest answers: {figures}, on {len(counts):,} queries. Treat its answers as guesses.",
    )
