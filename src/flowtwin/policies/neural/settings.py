"""The settings of the two neural policies. Torch is imported only to train them."""

from collections.abc import Mapping
from typing import ClassVar

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from pydantic.dataclasses import dataclass

from flowtwin.arrays import Array
from flowtwin.policies.neural.policy import NeuralPolicy
from flowtwin.policies.protocol import Policy
from flowtwin.progress import Progress
from flowtwin.state.steps import Steps


@dataclass(frozen=True, kw_only=True, config={"extra": "forbid"})
class LSTM:
    """An LSTM with routing and quantile heads, and a routing validator (off at a threshold of 0)."""

    name: ClassVar[str] = "lstm"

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

    def fit(self, training: Steps, validation: Steps, seed: int, progress: Progress, start: Policy | None) -> Policy:
        from flowtwin.policies.neural.weights import fit_arrays

        return self.restore(fit_arrays(self, training, validation, seed, progress, start.arrays() if start else None))

    def restore(self, arrays: Mapping[str, Array]) -> Policy:
        return NeuralPolicy(arrays, particles=0, alpha=1.0, clamp_tails=self.clamp_tails)


@dataclass(frozen=True, kw_only=True, config={"extra": "forbid"})
class PFLSTM(LSTM):
    """The Unified PF-LSTM: the same network, with a particle filter in place of the single state."""

    name: ClassVar[str] = "pf-lstm"

    particles: int = Field(default=20, ge=1, le=128)
    mgf_features: NonNegativeInt = 8
    alpha: float = Field(default=0.5, ge=0, le=1)

    def restore(self, arrays: Mapping[str, Array]) -> Policy:
        return NeuralPolicy(arrays, self.particles, self.alpha, self.clamp_tails)
