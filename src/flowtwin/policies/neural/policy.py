"""A trained network as a policy: its weights, laid out for the compiled step."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from flowtwin.arrays import Array, Floats
from flowtwin.policies.neural import kernel
from flowtwin.policies.neural.durations import DurationScale, all_levels, gap_width
from flowtwin.policies.protocol import Observation, Prediction


class _TimingHead(NamedTuple):
    """What `kernel.quantiles` takes after the cases."""

    first: Floats
    second: Floats
    lower: Floats
    upper: Floats
    inward: int
    scale: Floats


class _Filter(NamedTuple):
    """What `kernel.particle_filter` takes after the cases and the noise."""

    from_input: Floats
    from_state: Floats
    query_layer: Floats
    mgf: Floats
    particles: int
    alpha: np.float32


class _Cell(NamedTuple):
    """What `kernel.lstm` takes after the cases."""

    from_input: Floats
    from_state: Floats


class NeuralPolicy:
    """With no particles, it is the plain LSTM.

    A row of memory holds the validator's two states, then each particle's two states, then the particles' weights.
    """

    def __init__(self, arrays: Mapping[str, Array], particles: int, alpha: float, clamp_tails: bool) -> None:
        self._arrays = dict(arrays)
        self._particles = particles
        quantiles = len(arrays["network.timing.output.bias"])
        self.levels = all_levels(quantiles)
        self._embedding = self._embedding_of("network")
        self._validator_embedding = self._embedding_of("validator")
        self._core = self._filter(particles, alpha) if particles else self._lstm("network")
        lower_tail = _floats(arrays["lower_tail"] * (not clamp_tails))
        upper_tail = _floats(arrays["upper_tail"] * (not clamp_tails))
        durations = DurationScale.restored(arrays)
        scale = np.column_stack([durations.unit, durations.longest, durations.logs])
        self._timing = _TimingHead(*self._head("timing"), lower_tail, upper_tail, gap_width(quantiles), _floats(scale))
        self._routing = self._head("routing")
        self._validator_core = self._lstm("validator")
        self._validator_head = self._layer("validator.routing")
        self._threshold = np.float32(arrays["validator_threshold"][0])
        self._core_at = 2 * len(self._validator_core.from_state)
        hidden = self._core.from_state.shape[-2]
        self.memory_size = self._core_at + max(particles, 1) * (2 * hidden + 1)

    def predict(self, observation: Observation, memory: Floats) -> Prediction:
        activity, features, slot, seed = observation
        embedded = kernel.embed(activity, features, *self._embedding)
        if self._particles:
            summary = kernel.particle_filter(embedded, slot, seed, memory, self._core_at, kernel.GAUSSIAN, *self._core)
        else:
            summary = kernel.lstm(embedded, slot, memory, self._core_at, *self._core)
        routes = kernel.routes(summary, len(activity), *self._routing)
        if self._threshold:
            embedded = kernel.embed(activity, features, *self._validator_embedding)
            hidden = kernel.lstm(embedded, slot, memory, 0, *self._validator_core)
            kernel.validate(routes, hidden, self._validator_head, self._threshold)
        return Prediction(routes, kernel.quantiles(summary, activity, *self._timing))

    def arrays(self) -> Mapping[str, Array]:
        return self._arrays

    def _layer(self, name: str) -> Floats:
        return _layer(self._arrays[f"{name}.weight"], self._arrays[f"{name}.bias"])

    def _head(self, name: str) -> tuple[Floats, Floats]:
        return self._layer(f"network.{name}.hidden"), self._layer(f"network.{name}.output")

    def _embedding_of(self, name: str) -> tuple[Floats, Floats]:
        activity = self._arrays[f"{name}.embedding.activity.weight"]
        features = self._arrays[f"{name}.embedding.features"]
        return _floats(activity), _floats(features)

    def _filter(self, particles: int, alpha: float) -> _Filter:
        gates = np.split(self._arrays["network.core.from_state.weight"], kernel.FILTER_GATES)
        return _Filter(
            from_input=self._layer("network.core.from_input"),
            from_state=_floats(np.array([gate.T for gate in gates])),
            query_layer=self._layer("network.core.query"),
            mgf=_floats(self._arrays["network.core.mgf"].T),
            particles=particles,
            alpha=np.float32(alpha),
        )

    def _lstm(self, name: str) -> _Cell:
        def weights(key: str) -> Array:
            return self._arrays[f"{name}.core.lstm.{key}_l0"]

        bias = weights("bias_ih") + weights("bias_hh")
        return _Cell(
            from_input=_layer(weights("weight_ih"), bias),
            from_state=_floats(weights("weight_hh").T),
        )


def _layer(weight: Array, bias: Array) -> Floats:
    return _floats(np.vstack([weight.T, bias]))


def _floats(array: Array) -> Floats:
    return np.array(array, dtype=np.float32, order="C")
