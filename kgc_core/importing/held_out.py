"""Each distinct fact's split: the user's, less its leaks, or else our own. And a sentence on it."""

import numpy as np
import pandas as pd

from kgc_core.data import splitting
from kgc_core.errors import KgcError
from kgc_core.importing import rows
from kgc_core.words import counted


def drop_repeats(facts: pd.DataFrame, triples: np.ndarray) -> np.ndarray:
    """Of equal facts, keep the first in the earliest split. Returns the kept rows."""
    usable, split = np.flatnonzero(facts["fate"] == "kept"), facts["split"].to_numpy()
    order = usable[np.argsort(split[usable], kind="stable")]
    fact = triples[order, 0]
    for column in (2, 1):  # numbered anew each time, so that no product overflows
        fact = pd.factorize(fact * (triples[:, column].max() + 1) + triples[order, column])[0]
    new = np.diff(np.maximum.accumulate(fact), prepend=-1) > 0
    fact, own, first = fact[~new], split[order[~new]], split[order[new]][fact[~new]]
    again = (own == first) | pd.Series(4 * fact + own).duplicated().to_numpy()
    fates = {"duplicate": again, "also in train": first == 0, "also in valid": first == 1}
    for fate, where in fates.items():
        rows.mark(facts, np.isin(np.arange(len(facts)), order[~new][where], kind="table"), fate)
    return order[new]


def _sizes(splits: np.ndarray) -> str:
    return "{:,} train, {:,} valid and {:,} test facts.".format(*np.bincount(splits, minlength=3))


def given_split(triples: np.ndarray, splits: np.ndarray) -> str:
    if (splits < 0).any():
        raise KgcError("Some of the files have a split column and some have none.")
    if not len(known := triples[splits == splitting.TRAIN]):
        raise KgcError("The split has no train facts.")
    seen = np.isin(triples[:, ::2], known[:, ::2]).all(1) & np.isin(triples[:, 1], known[:, 1])
    said = [f"Your split is kept: {_sizes(splits)}"]
    if unseen := int((~seen).sum()):
        facts = counted(unseen, "held-out fact has", "held-out facts have")
        said.append(f"{facts} an entity or relation that train lacks; such facts still count.")
    if splitting.VALID not in splits:
        said.append("With no valid facts, runs keep their last epoch and give no probabilities.")
    if splitting.TEST not in splits:
        said.append("With no test facts, runs report no metrics.")
    return " ".join(said)


def own_split(triples: np.ndarray, seed: int) -> tuple[np.ndarray, str]:
    splits, wanted = splitting.split_facts(triples, seed), splitting.wanted(len(triples))
    if held_out := np.count_nonzero(splits):
        sparse = " No more can be held out, since every entity and relation must stay in train."
        return (
            splits,
            f"Split with seed {seed}: {_sizes(splits)}{sparse * bool(held_out < 2 * wanted)}",
        )
    ends = triples[:, ::2]
    alone = (np.bincount(ends.ravel())[ends] == 1).any(1).mean()
    why = "nearly every fact is the only one of some entity or relation, which train needs"
    if wanted < splitting.FEWEST_HELD_OUT and alone < 0.8:
        why = f"a tenth of {counted(len(triples), 'fact')} is too few to measure anything"
    return splits, f"Nothing can be held out: {why}. Runs train and answer, but report no metrics."
