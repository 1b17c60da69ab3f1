"""The settings of the two neural policies: the shape of the network, and how it is trained."""

from typing import ClassVar

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from pydantic.dataclasses import dataclass


@dataclass(frozen=True, kw_only=True, config={"extra": "forbid"})
class NetworkSettings:
    name: ClassVar[str]

    embedding: PositiveInt = 48
    hidden: int = Field(default=16, ge=1, le=256)
    head: PositiveInt = 48
    quantiles: int = Field(default=20, ge=3)
    validator_threshold: float = Field(default=1e-4, ge=0, le=1)
    clamp_tails: bool = False
    learning_rate: PositiveFloat = 0.012
    weight_decay: NonNegativeFloat = 0.05
    rounds: PositiveInt = 24
    device: str = "cpu"


@dataclass(frozen=True, kw_only=True, config={"extra": "forbid"})
class FilterSettings(NetworkSettings):
    """Those of a network whose state is a particle filter."""

    particles: int = Field(default=20, ge=1, le=128)
    mgf_features: NonNegativeInt = 8
    alpha: float = Field(default=0.5, ge=0, le=1)
