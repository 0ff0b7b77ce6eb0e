"""The settings of the gradient method, grouped by what they belong to."""

from typing import Any, Literal

from pydantic import Field, field_validator

from kgc_core.settings import RunSettings, SettingsGroup


class Epochs(SettingsGroup):
    group_title = "Epochs"

    epochs: int = Field(10, ge=1, le=10**30, description="Passes over the training facts, at most.")
    validate_every: int = Field(1, ge=1, description="Epochs between validations.")
    patience: int = Field(
        0, ge=0, description="Stop after this many validations without a new best (0: never)."
    )


class Optimizer(SettingsGroup):
    group_title = "Optimiser"

    optimizer: Literal["adam", "adagrad", "sgd"] = Field("adam", description="The update rule.")
    batch_size: int = Field(256, ge=1, le=2**31, description="Queries in a step.")
    lr: float = Field(1e-3, gt=0, le=1e30, description="Learning rate.")
    layer_rate: float = Field(
        1,
        gt=0,
        le=1e6,
        description="Factor on that rate for all but the entities' and relations' vectors.",
    )
    schedule: Literal["constant", "cosine"] = Field(
        "constant", description="Keep the rate, or lower it to zero over the epochs."
    )
    bfloat16: bool = Field(
        False,
        description="Train with 16-bit products where the hardware has them. Ranking never does.",
    )


class Loss(SettingsGroup):
    group_title = "Loss"

    loss: Literal["margin", "softplus", "squared", "adversarial", "binary", "softmax"] = Field(
        "softmax", description="How an answer is set against its negatives."
    )
    score_scale: float = Field(1, gt=0, description="Factor on scores in the loss (Xie's lambda).")
    margin: float = Field(1, ge=0, description="Gap that the margin loss asks for.")
    temperature: float = Field(
        1, ge=0, description="How far the adversarial loss favours hard negatives."
    )
    smoothing: float = Field(0, ge=0, lt=1, description="Label smoothing in the binary loss.")
    length_penalty: float = Field(
        0,
        ge=0,
        description="Penalty on the squared lengths of the query's and the answer's vectors.",
    )


class Negatives(SettingsGroup):
    """There are three schemes: a sample for each query, all entities, or a sampled softmax, in
    which one sample for the whole batch estimates the sum over all entities.
    """

    group_title = "Negatives"

    negatives: int | Literal["all"] = Field(
        1, description="Negatives drawn for a query, or 'all' for every entity."
    )
    sides: Literal["bernoulli", "both"] = Field(
        "both", description="Ask a fact from both sides, or from one chosen by the Bernoulli trick."
    )
    softmax_sample: int = Field(
        0,
        ge=0,
        lt=2**31,
        description="With negatives=all: estimate the softmax from this many entities (0: all).",
    )
    by_degree: float = Field(
        0,
        ge=0,
        lt=1,
        description="Share of that sample drawn in proportion to degree, and weighed back.",
    )
    near_negatives: int = Field(
        0,
        ge=0,
        lt=2**16,
        description="Further negatives for a query: entities one or two steps from its own.",
    )
    own_negative: float = Field(
        0,
        ge=-1,
        description="The query's own entity counts as this many more negatives (-1: not even one).",
    )
    linked_negative: float = Field(
        0,
        ge=0,
        description=(
            "Entities that other facts link to the query's own count as this many more negatives."
        ),
    )

    @field_validator("negatives", mode="before")
    @classmethod
    def _count_or_all(cls, value: Any) -> Any:
        if value != "all" and not (str(value).isdecimal() and 0 < int(value) < 2**31):
            raise ValueError("give a count of 1 or more, or 'all'")
        return value

    @property
    def sampled_softmax(self) -> bool:
        return self.negatives == "all" and self.softmax_sample > 0


class Training(RunSettings, Negatives, Loss, Optimizer, Epochs):
    """All that the training loop needs, and the rules between the groups."""

    def model_post_init(self, _: Any) -> None:
        if self.negatives == "all" and self.loss not in ("softmax", "binary"):
            raise ValueError(f"loss={self.loss} needs sampled negatives, such as negatives=16")
        if not self.sampled_softmax:
            if self.own_negative < 0:
                raise ValueError("own_negative can be below 0 only with a softmax_sample")
            if self.linked_negative:
                raise ValueError("linked_negative can be above 0 only with a softmax_sample")
            if self.length_penalty:
                raise ValueError("length_penalty can be above 0 only with a softmax_sample")
        if self.loss == "binary" and (self.negatives != "all" or self.softmax_sample):
            raise ValueError("loss=binary needs negatives=all and softmax_sample=0")

    def without_effect(self) -> dict[str, str]:
        reasons = super().without_effect()
        if self.all_facts:
            reasons["patience"] = reasons["validate_every"] = "all_facts holds no facts out"
        if self.loss not in ("margin", "adversarial"):
            reasons["margin"] = f"loss={self.loss} has no margin"
        if self.loss != "adversarial":
            reasons["temperature"] = "only loss=adversarial uses it"
        if self.loss != "binary":
            reasons["smoothing"] = "only loss=binary uses it"
        else:
            reasons["own_negative"] = "loss=binary weighs all entities alike"
        if self.negatives != "all":
            reasons["softmax_sample"] = "it needs negatives=all"
        elif not self.softmax_sample:
            reasons["near_negatives"] = "with negatives=all every entity is a negative already"
        if not self.sampled_softmax:
            reasons["by_degree"] = "it needs negatives=all and a softmax_sample"
        return reasons


class WarmStart(SettingsGroup):
    """The TransE run whose vectors a model starts from."""

    group_title = "Warm start"

    warm_epochs: int = Field(
        0, ge=0, le=10**30, description="Epochs of the TransE run to start from (0: none)."
    )
    warm_margin: float = Field(1, ge=0, description="That TransE run's margin.")
    warm_preset: Literal["same", "quick", "paper", "best"] = Field(
        "same", description="The preset that gives that run its other settings."
    )

    def without_effect(self) -> dict[str, str]:
        if self.warm_epochs:
            return {}
        return dict.fromkeys(["warm_margin", "warm_preset"], "warm_epochs is 0")
