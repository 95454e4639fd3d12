"""Settings of the sensitivity sweep."""

from typing import Annotated

from pydantic import Field, PositiveFloat

from turncraft.config.base import Settings

MAX_LENGTH = 12


class Sweep(Settings):
    """Other values to analyse each corpus with, one setting at a time."""

    discount: list[Annotated[float, Field(gt=0, le=1)]] = Field(default=[], max_length=MAX_LENGTH)
    """Values of `discount`."""
    tick: list[Annotated[float, Field(ge=0.1)]] = Field(default=[], max_length=MAX_LENGTH)
    """Values of `tick`. They do not apply to a table of decisions."""
    burst_gap: list[PositiveFloat] = Field(default=[], max_length=MAX_LENGTH)
    """Values of `burst_gap`. They do not apply to a table of decisions."""
