"""A method: what a model's name stands for, with its settings and its way to a predictor."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol

from pydantic.fields import FieldInfo
from torch import Tensor

from kgc_core.data.dataset import Dataset
from kgc_core.data.graph import Graph
from kgc_core.models.abilities import Ability
from kgc_core.models.predictor import Predictor
from kgc_core.settings import (
    FROM_CLASS,
    PresetValue,
    RunSettings,
    SettingsGroup,
    default_test_sample,
    parse_group,
)


class Checkpoint(NamedTuple):
    """What an unfinished fit needs to go on: tensors, and values that JSON can hold."""

    tensors: Mapping[str, Tensor]
    notes: Mapping[str, Any]


class OtherRun(Protocol):
    """The finished run that `Method.other_run` names."""

    @property
    def name(self) -> str:
        """Its name when the run that uses it was made."""

    @property
    def predictor(self) -> Predictor:
        """Its predictor, on the same graph and device. It has seen every training fact."""

    def twin(self, graph: Graph, on_progress: Callable[[float], None]) -> Predictor:
        """Return its recipe fitted on this graph alone, on the graph's device, storing nothing.

        Its parents are fitted again too. Nothing is validated: it trains for as many epochs as the
        run's best. `on_progress` gets the share that is done, and may raise to stop the fit.
        """


class FitContext:
    """What a method is offered while it fits. It may use none of it.

    This class stands for a fit outside any run: nothing is held out, watched or stored.
    """

    #: The fitted runs that `Method.parents` asked for. A fit that has a checkpoint gets none.
    parents: Sequence[Predictor] = ()
    #: The run that `Method.other_run` names, if it names one.
    other: OtherRun | None = None
    #: The last one saved, if the run is being resumed.
    checkpoint: Checkpoint | None = None

    def validate(self, predictor: Predictor) -> dict[str, float]:
        """Return "mrr" and "hits@10" on the validation split, or {} if there is none."""
        return {}

    def progress(self, share: float) -> None:
        """Report the share of the fit that is done. Call it often: a stop is raised from here."""

    def time_used(self) -> float:
        """Return the share of the time budget that has gone, which is 0 without a budget."""
        return 0.0

    def log(self, message: str) -> None:
        """Add a line to the run's log."""

    def save_checkpoint(self, checkpoint: Checkpoint) -> None:
        """Store what a resumed fit will be given."""

    def save_best(self, predictor: Predictor) -> None:
        """Store the best predictor so far, so that the run can answer before it is done."""

    def record_epochs(self, history: Sequence[Mapping[str, Any]], best: int | None) -> None:
        """Publish a learning curve: each `epoch` with its `loss` and `valid_mrr`, and the best."""


class Parent(NamedTuple):
    """A run that has to be fitted before another: a model, its preset, and changes to that."""

    model: str
    preset: str
    changes: Mapping[str, Any]


class Trial(NamedTuple):
    """The basis of a time estimate: an unfitted predictor that ranks as fast as the fitted one,
    the seconds that fitting takes without validation, and the number of validations.
    """

    predictor: Predictor
    fit_seconds: float
    validations: int


class Method:
    """Fits a predictor, and rebuilds one from its stored state. Write `fit` and `load`.

    Wherever a function here takes `settings`, they are what `parse` returns: by default an
    instance of `settings_type`. A method is given training facts only.
    """

    settings_type: ClassVar[type[RunSettings]] = RunSettings
    #: Settings by preset. `paper` and `best` list only how they differ from `quick`.
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    #: Preset values that are dropped, without an error, if the user's changes rule them out.
    droppable_settings: ClassVar[Sequence[str]] = ()
    #: False for a method whose runs only hold results.
    answers_queries: ClassVar[bool] = True
    #: Raise it when the same settings would give another result. It is part of a run's key.
    revision: int = 1

    def fit(self, settings: Any, graph: Graph, context: FitContext) -> Predictor:
        """Return a predictor fitted on the graph, on the graph's device."""
        raise NotImplementedError

    def load(self, settings: Any, graph: Graph, state: Mapping[str, Tensor]) -> Predictor:
        """Return the predictor with this `state`, to answer about the graph.

        That may hold other facts than the one it was fitted on. Entities and relations keep
        their number and indices, unless `abilities` says that new ones are welcome.
        """
        raise NotImplementedError

    def abilities(self, settings: Any) -> set[Ability]:
        """Return what a predictor with these settings can do besides scoring."""
        return set()

    def parents(self, settings: Any, preset: str, data: Dataset) -> list[Parent]:
        """Return the runs that `fit` builds on."""
        return []

    def other_run(self, settings: Any) -> str:
        """Return the name of a finished run whose scores are used, or "" for none."""
        return ""

    def joined(self, predictor: Predictor, other: OtherRun) -> Predictor:
        """Return the predictor that `load` has just given, made to use the other run.

        That run's state is stored for you, so leave it out of the predictor's own.
        """
        raise NotImplementedError

    # Settings

    def settings_groups(self) -> list[type[SettingsGroup]]:
        """Return the classes that declare the method's settings."""
        return [self.settings_type]

    def fields(self) -> dict[str, FieldInfo]:
        """Return the declaration of every setting, by name."""
        groups = self.settings_groups()
        return {key: field for group in groups for key, field in group.model_fields.items()}

    def parse(self, values: Mapping[str, Any]) -> Any:
        """Return checked settings from flat values, which may be text."""
        return parse_group(self.settings_type, values)

    def without_effect(self, settings: Any) -> dict[str, str]:
        """Return the settings that change nothing, given the others, each with the reason."""
        return settings.without_effect()

    def defaults(self) -> dict[str, PresetValue]:
        """Return the default of every setting that has one."""
        return {
            key: PresetValue(field.get_default(call_default_factory=True), "default")
            for key, field in self.fields().items()
            if not field.is_required()
        }

    def preset_values(self, preset: str, data: Dataset, minutes: float) -> dict[str, PresetValue]:
        """Return the settings as the preset has them, for this dataset and time budget."""
        values = self.defaults()
        if sample := default_test_sample(len(data.entities), len(data.test)):
            reason = "By rule: ranking every test query would take too long"
            values["test_sample"] = PresetValue(sample, reason)
        return values | own_preset(self.presets, preset)

    # Costs, as far as they are known before fitting

    def count_parameters(self, settings: Any, graph: Graph) -> int:
        """Return the number of weights that will be learnt."""
        return 0

    def memory_needed(self, settings: Any, graph: Graph) -> int:
        """Return the bytes that fitting takes."""
        return 0

    def trial(self, settings: Any, graph: Graph) -> Trial | None:
        """Time a moment of fitting on the graph's device, or return None for no estimate."""
        return None


def own_preset(presets: Mapping[str, Mapping[str, Any]], preset: str) -> dict[str, PresetValue]:
    """Return one preset out of a class's `presets`, laid over that class's `quick`."""
    values = {**presets.get("quick", {}), **presets.get(preset, {})}
    return {key: PresetValue(value, FROM_CLASS) for key, value in values.items()}
