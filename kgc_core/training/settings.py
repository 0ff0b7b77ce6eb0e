"""Everything that decides a run's result, checked before any work starts."""

import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import Field, ValidationError, field_validator
from pydantic.fields import FieldInfo

from kgc_core.data.dataset import Dataset
from kgc_core.data.graph import Graph
from kgc_core.errors import KgcError, reason_of, unknown
from kgc_core.models import MODELS
from kgc_core.models.base import Model, Options, SettingsGroup, optional
from kgc_core.models.names import model_class, model_name


class Training(SettingsGroup):
    epochs: int = Field(10, ge=1, le=10**30, description="Passes over the training facts, at most.")
    seed: int = Field(0, ge=0, lt=2**32, description="Seed of the start and of all sampling.")
    batch_size: int = Field(256, ge=1, le=2**31, description="Queries in a step.")
    optimizer: Literal["adam", "adagrad", "sgd"] = Field("adam", description="The update rule.")
    lr: float = Field(1e-3, gt=0, le=1e30, description="Learning rate.")
    layer_rate: float = optional(
        1, "Factor on that rate for all but the entities' and relations' vectors.", gt=0, le=1e6
    )
    schedule: Literal["constant", "cosine"] = Field(
        "constant", description="Keep the rate, or lower it to zero over the epochs."
    )
    loss: Literal["margin", "softplus", "squared", "adversarial", "binary", "softmax"] = Field(
        "softmax", description="How an answer is set against its negatives."
    )
    negatives: int | Literal["all"] = Field(
        1, description="Negatives drawn for a query, or 'all' for every entity."
    )
    softmax_sample: int = optional(
        0,
        "With negatives=all: this many random entities stand in for all (0: none do).",
        ge=0,
        lt=2**31,
    )
    by_degree: float = optional(
        0, "Share of that sample drawn in proportion to degree, and weighed back.", ge=0, lt=1
    )
    near_negatives: int = optional(
        0, "Further negatives for a query: entities one or two steps from its own.", ge=0, lt=2**16
    )
    sides: Literal["bernoulli", "both"] = Field(
        "both", description="Ask a fact from both sides, or from one chosen by the Bernoulli trick."
    )
    own_negative: float = Field(
        0,
        ge=-1,
        description="The query's own entity counts as this many more negatives (-1: not even one).",
    )
    linked_negative: float = optional(
        0,
        "Entities that other facts link to the query's own count as this many more negatives.",
        ge=0,
    )
    length_penalty: float = optional(
        0, "Penalty on the squared lengths of the query's and the answer's vectors.", ge=0
    )
    margin: float = Field(1, ge=0, description="Gap that the margin loss asks for.")
    temperature: float = optional(1, "How far the adversarial loss favours hard negatives.", ge=0)
    smoothing: float = optional(0, "Label smoothing in the binary loss.", ge=0, lt=1)
    bfloat16: bool = optional(
        False, "Train with 16-bit products where the hardware has them. Ranking never does."
    )
    score_scale: float = Field(1, gt=0, description="Factor on scores in the loss (Xie's lambda).")
    validate_every: int = Field(1, ge=1, description="Epochs between validations.")
    select_by: Literal["mrr", "hits@10"] = optional(
        "mrr", "The validation metric that picks the best epoch, and a sweep's best settings."
    )
    patience: int = Field(
        0, ge=0, description="Stop after this many validations without a new best (0: never)."
    )
    valid_sample: int = Field(0, ge=0, description="Validate on this many queries (0: all).")
    test_sample: int = Field(0, ge=0, description="Test on this many queries (0: all).")
    minutes: float = optional(0, "End the whole run within about this time (0: none).", ge=0)
    all_facts: bool = optional(
        False, "Train on valid and test too, for discovery. The run then has no metrics."
    )

    @field_validator("negatives", mode="before")
    @classmethod
    def _count_or_all(cls, value: Any) -> Any:
        if value != "all" and not (str(value).isdecimal() and 0 < int(value) < 2**31):
            raise ValueError("give a count of 1 or more, or 'all'")
        return value

    def model_post_init(self, _: Any) -> None:
        if self.negatives == "all" and self.loss not in ("softmax", "binary"):
            raise ValueError(f"loss={self.loss} needs sampled negatives, such as negatives=16")
        if not (self.negatives == "all" and self.softmax_sample):
            if self.own_negative < 0:
                raise ValueError("own_negative can be below 0 only with a softmax_sample")
            for key in ("linked_negative", "length_penalty"):
                if getattr(self, key):
                    raise ValueError(f"{key} can be above 0 only with a softmax_sample")
        if self.loss == "binary" and (self.negatives != "all" or self.softmax_sample):
            raise ValueError("loss=binary needs negatives=all and softmax_sample=0")


class WarmStart(SettingsGroup):
    warm_epochs: int = Field(
        0, ge=0, le=10**30, description="Epochs of the TransE run to start from (0: none)."
    )
    warm_margin: float = Field(1, ge=0, description="That TransE run's margin.")
    warm_preset: Literal["same", "quick", "paper", "best"] = optional(
        "same", "The preset that gives that run its other settings."
    )


def _sections(model: str) -> list[type[SettingsGroup]]:
    kind = model_class(model)
    return [kind.options_type, Training, *[WarmStart] * kind.starts_warm]


def fields_of(model: str) -> dict[str, FieldInfo]:
    """Every setting that a model takes."""
    return {
        key: field for section in _sections(model) for key, field in section.model_fields.items()
    }


def check_names(model: str, keys: Iterable[str]) -> None:
    """Refuse a setting that the model does not take."""
    fields = fields_of(model)
    for key in set(keys) - fields.keys():
        raise unknown(f"{model} setting", key, fields)


def unstored(model: str) -> dict[str, Any]:
    """The optional settings, as they are where a run does not name them. No plug-in is loaded."""
    fields = fields_of(model) if model in MODELS else Training.model_fields
    return {key: field.default for key, field in fields.items() if field.exclude_if}


def as_text(value: Any) -> str:
    """A value as it is typed after `--set KEY=`."""
    if isinstance(value, list | tuple):
        return ",".join(map(str, value)) if any(value[1:]) else str(value[0])
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return str(value).lower()


def train_command(
    dataset: str, model: str, preset: str, changes: Mapping[str, Any], name: str = ""
) -> str:
    """As it is typed in a shell."""
    words = ["kgc", "train", dataset, model]
    words += ["--preset", preset] * (preset != "quick") + ["--name", name] * bool(name)
    pairs = [f"{key}={as_text(value)}" for key, value in changes.items()]
    return shlex.join(words + ["--set", *pairs] * bool(pairs))


def _checked(section: type[SettingsGroup], values: Mapping[str, Any]) -> Any:
    try:
        return section(**{key: values[key] for key in section.model_fields if key in values})
    except ValidationError as error:
        first = error.errors()[0]
        reason = reason_of(first)
        if not first["loc"]:
            raise KgcError(f"These settings do not go together: {reason}.") from None
        key = str(first["loc"][0])
        raise KgcError(f"The setting {key}={values[key]} is not valid: {reason}.") from None


@dataclass(frozen=True)
class Recipe:
    """A model's name and all its settings, with those of the run it starts from, if any."""

    model: str
    options: Options
    training: Training
    warm: WarmStart | None = None
    start: "Recipe | None" = None

    @classmethod
    def parse(
        cls, model: str, values: Mapping[str, Any], start: "Recipe | None" = None
    ) -> "Recipe":
        """From flat settings, given as values or as text."""
        check_names(model, values)
        options, training, *warm = (_checked(section, values) for section in _sections(model))
        if training.negatives == "all" and not model_class(model).trains_against_all:
            raise KgcError(f"{model} scores triples one by one, so give negatives as a count.")
        return cls(model, options, training, next(iter(warm), None), start)

    @property
    def settings(self) -> dict[str, Any]:
        sections = filter(None, (self.options, self.training, self.warm))
        return {k: v for section in sections for k, v in section.model_dump(mode="json").items()}

    @property
    def all_settings(self) -> dict[str, Any]:
        return {key: field.default for key, field in fields_of(self.model).items()} | self.settings

    def start_preset(self, own: str) -> str:
        """Return the preset of the run to start from, given this run's own."""
        return (
            own if self.warm is None or self.warm.warm_preset == "same" else self.warm.warm_preset
        )

    def to_json(self) -> dict[str, Any]:
        start = self.start.to_json() if self.start else None
        return {"model": self.model, "settings": self.settings, "start": start}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Recipe":
        start = cls.from_json(stored["start"]) if stored["start"] else None
        return cls.parse(model_name(stored["model"]), stored["settings"], start)

    def view(self, data: Dataset) -> Dataset:
        """The dataset as a run of this recipe has it."""
        return data.merged if self.training.all_facts else data

    def build(self, graph: Graph) -> Model:
        """A new model, on the graph's device."""
        return model_class(self.model)(graph, self.options).to(graph.triples.device)
