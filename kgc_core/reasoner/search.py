"""Which evidence is sought, and so what the F figures of a candidate are."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from kgc_core.reasoner import columns
from kgc_core.reasoner.other_run import OtherScores
from kgc_core.reasoner.queries import Figure
from kgc_core.reasoner.regression import BOTH, Regression
from kgc_core.reasoner.walks import Walks
from kgc_core.reasoner.words import Words


class Search(NamedTuple):
    """The settings of these names."""

    max_length: int
    path_budget: int
    shortlist: int
    walk_steps: int
    regression: bool = True
    text: bool = False
    with_run: bool = False
    ignore: str = "nothing"

    @property
    def source_figures(self) -> list[Figure]:
        """The figures that are computed for all entities at once. They are the first columns."""
        return [
            *(Regression.FIGURES if self.regression else ()),
            *Walks.FIGURES,
            *(Words.FIGURES if self.text else ()),
            *(OtherScores.FIGURES if self.with_run else ()),
        ]

    @property
    def kinds(self) -> list[str]:
        """The kind of evidence in each column."""
        return [figure.kind for figure in self.source_figures] + columns.kinds(self.max_length)

    def kinds_in(self, figures: np.ndarray) -> list[str]:
        """Return the kinds of evidence that a candidate with these figures (F,) has."""
        found = [kind for kind, figure in zip(self.kinds, figures, strict=True) if figure]
        return [kind for kind in dict.fromkeys(found) if kind != BOTH]

    def without(self, figures: np.ndarray, kinds: Collection[str]) -> np.ndarray:
        """Return figures (..., F) as they would be with no evidence of these kinds."""
        figures = figures * np.array([kind not in kinds for kind in self.kinds])
        if self.regression:
            Regression.add_up_again(figures)
        return figures
