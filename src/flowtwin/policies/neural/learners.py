"""The two neural learners. Torch is imported only to train them."""

from collections.abc import Mapping
from typing import ClassVar

from pydantic.dataclasses import dataclass

from flowtwin.arrays import Array
from flowtwin.policies.neural.policy import NeuralPolicy
from flowtwin.policies.neural.settings import FilterSettings, NetworkSettings
from flowtwin.policies.protocol import Policy
from flowtwin.progress import Progress
from flowtwin.state.steps import Steps


@dataclass(frozen=True, kw_only=True, config={"extra": "forbid"})
class LSTM(NetworkSettings):
    """An LSTM with routing and quantile heads, and a routing validator (off at a threshold of 0)."""

    name: ClassVar[str] = "lstm"

    def fit(self, training: Steps, validation: Steps, seed: int, progress: Progress, start: Policy | None) -> Policy:
        from flowtwin.policies.neural.weights import fit_arrays

        earlier = start.arrays() if start else None
        arrays = fit_arrays(self, training, validation, seed, progress, earlier)
        return self.restore(arrays)

    def restore(self, arrays: Mapping[str, Array]) -> Policy:
        return NeuralPolicy(arrays, particles=0, alpha=1.0, clamp_tails=self.clamp_tails)


@dataclass(frozen=True, kw_only=True, config={"extra": "forbid"})
class PFLSTM(LSTM, FilterSettings):
    """The Unified PF-LSTM: the same network, with a particle filter in place of the single state."""

    name: ClassVar[str] = "pf-lstm"

    def restore(self, arrays: Mapping[str, Array]) -> Policy:
        return NeuralPolicy(arrays, self.particles, self.alpha, self.clamp_tails)
