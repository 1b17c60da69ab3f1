"""A trained network as a policy: its weights, laid out for the compiled step."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from flowtwin.arrays import Array, Floats
from flowtwin.policies.neural import kernel
from flowtwin.policies.neural.durations import all_levels, gap_width
from flowtwin.policies.protocol import Observation, Prediction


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
        self._core: tuple[Any, ...] = (
            (*self._filter(), particles, np.float32(alpha)) if particles else self._lstm("network")
        )
        tails = (_floats(arrays[name] * (not clamp_tails)) for name in ("lower_tail", "upper_tail"))
        scale = _floats(np.column_stack([arrays[f"scale.{name}"] for name in ("unit", "centre", "spread", "longest")]))
        self._timing: tuple[Any, ...] = (*self._head("timing"), *tails, gap_width(quantiles), scale)
        self._routing = self._head("routing")
        self._validator_core = self._lstm("validator")
        self._validator_head = self._layer("validator.routing")
        self._threshold = np.float32(arrays["validator_threshold"][0])
        self._core_at = 2 * len(self._validator_core[1])
        self.memory_size = self._core_at + max(particles, 1) * (2 * self._core[1].shape[-2] + 1)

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
        activity, features = (self._arrays[f"{name}.embedding.{key}"] for key in ("activity.weight", "features"))
        return _floats(activity), _floats(features)

    def _filter(self) -> tuple[Floats, Floats, Floats, Floats]:
        by_gate = _floats(np.array([gate.T for gate in np.split(self._arrays["network.core.from_state.weight"], 5)]))
        mgf = _floats(self._arrays["network.core.mgf"].T)
        return self._layer("network.core.from_input"), by_gate, self._layer("network.core.query"), mgf

    def _lstm(self, name: str) -> tuple[Floats, Floats]:
        inputs, state, *biases = (
            self._arrays[f"{name}.core.lstm.{key}_l0"] for key in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
        )
        return _layer(inputs, biases[0] + biases[1]), _floats(state.T)


def _layer(weight: Array, bias: Array) -> Floats:
    return _floats(np.vstack([weight.T, bias]))


def _floats(array: Array) -> Floats:
    return np.array(array, dtype=np.float32, order="C")
