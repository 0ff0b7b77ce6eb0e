"""What is known of a run that was brought from outside. It stands in for the run's settings."""

from typing import Literal

from pydantic import Field

from kgc_core.settings import SettingsGroup


class Origin(SettingsGroup):
    """How the results of someone else's model came in, and so what they can tell."""

    source: Literal["scorer", "scores", "ranks"] = Field(description="What was handed over.")
    ties_known: bool = Field(description="False if a query had one rank, and no count of ties.")
    given_mrr: float | None = Field(
        ge=0, le=1, description="The mean of 1/rank, if ranks that end in .5 make ours differ."
    )
    embeddings: bool = Field(description="Whether vectors came with it.")
    token: str = Field(
        pattern="^[0-9a-f]{32}$",
        description="Random, so that no two such runs pass for runs of one recipe.",
    )
