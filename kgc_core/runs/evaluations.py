"""A run's rank counts on other datasets than its own, which are ranked once and kept."""

from contextlib import suppress

import pandas as pd

from kgc_core.errors import KgcError
from kgc_core.evaluation.ranking import sample_queries
from kgc_core.evaluation.report import rank_test_split
from kgc_core.files import replace_file
from kgc_core.runs.counts import as_parquet, read_counts_file
from kgc_core.runs.folder import EVALUATIONS, RunFolder
from kgc_core.runs.trained import Trained
from kgc_core.settings import default_test_sample
from kgc_core.words import counted


def _check_test_split(folder: RunFolder, trained: Trained) -> None:
    """Refuse a test split on which the run's metrics would mean nothing."""
    name, test = trained.data.name, trained.data.graphs["test"].triples
    if not len(test):
        raise KgcError(f"{name} has no test facts, so there is nothing to evaluate on.")
    # The weights were fitted on train, and chosen on valid.
    if seen := int(trained.was_fitted_on(test, ["train", "valid"]).sum()):
        raise KgcError(
            f"The run {folder.name!r} was trained or validated on {seen:,} of the "
            f"{counted(len(test), 'test fact')} of {name}, so its metrics there would be inflated. "
            "Use a dataset whose test facts are new to it."
        )
    if not trained.knows_facts(test).any():
        raise KgcError(
            f"The run {folder.name!r} cannot answer for any test fact of {name}: each has an "
            "entity or a relation that it knows nothing about."
        )


def sample_size(trained: Trained) -> int:
    """Return the run's `test_sample`, or else what the dataset's size calls for."""
    data = trained.data
    requested = trained.recipe.settings["test_sample"]
    return requested or default_test_sample(len(data.entities), len(data.test))


def unanswerable(trained: Trained) -> pd.Series:
    """Return for each ranked test query whether a part of its fact is unknown to the predictor."""
    queries = sample_queries(trained.data.graphs["test"], sample_size(trained))
    return pd.Series(~trained.knows_facts(queries).numpy())


def _rank(trained: Trained) -> pd.DataFrame:
    """Return the counts. An answer that the predictor cannot give ranks last, with no ties."""
    counts = rank_test_split(trained.predictor, trained.data, sample_size(trained), lambda _: None)
    missed = unanswerable(trained)
    counts.loc[missed, "better"] = counts["candidates"] - 1
    counts.loc[missed, ["tied", "own"]] = 0
    return counts


def counts_on(folder: RunFolder, trained: Trained) -> pd.DataFrame:
    """Return a row of counts for each test query of the dataset that `trained` answers about.

    They are kept in the folder of a run that is done and can be written to. A plug-in's are not
    used again, since its code may have been edited.
    """
    _check_test_split(folder, trained)
    name = trained.data.fingerprint
    if any(recipe.reads_texts for recipe in trained.recipe.family()):
        name += f"-{trained.data.texts_fingerprint[:16]}"
    path = folder.path / EVALUATIONS / f"{name}.parquet"
    if trained.recipe.is_built_in:
        with suppress(OSError, ValueError, KeyError):  # not there, or damaged
            return read_counts_file(path)
    done = folder.state().status == "done"
    counts = _rank(trained)
    if done:
        with suppress(KgcError, OSError), folder.claim():
            path.parent.mkdir(exist_ok=True)
            replace_file(path, as_parquet(counts))
    return counts
