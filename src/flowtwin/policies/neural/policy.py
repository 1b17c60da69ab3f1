"""A trained network as a policy: its weights, laid out for the compiled step."""

from collections.abc import Mapping

import numpy as np

from flowtwin.arrays import Array, Floats
from flowtwin.policies.neural import kernel
from flowtwin.policies.neural.durations import all_levels, gap_width
from flowtwin.policies.protocol import Observation, Prediction


class NeuralPolicy:
    """With no particles, it is the plain LSTM."""

    def __init__(self, arrays: Mapping[str, Array], particles: int, alpha: float, clamp_tails: bool) -> None:
        self._arrays = dict(arrays)
        quantiles = len(arrays["network.timing.2.bias"])
        self.levels = all_levels(quantiles)
        core = self._particle_filter() if particles else self._lstm("network")
        self._core = (*self._embedding("network"), *core, particles, np.float32(alpha))
        tails = (_floats(arrays[name] * (not clamp_tails)) for name in ("lower_tail", "upper_tail"))
        scale = _floats(np.column_stack([arrays[f"scale.{name}"] for name in ("unit", "centre", "spread", "longest")]))
        self._timing = (
            self._layer("network.timing.0"),
            self._layer("network.timing.2"),
            *tails,
            gap_width(quantiles),
            scale,
        )
        self._routing = (self._layer("network.routing.0"), self._layer("network.routing.2"))
        self._validator = (
            *self._embedding("validator"),
            *self._lstm("validator")[:2],
            self._layer("validator.routing"),
        )
        self._threshold = np.float32(arrays["validator_threshold"][0])
        # A row of memory holds the validator's two states, then each particle's two states and its weight.
        self._core_at = 2 * len(self._validator[3])
        self.memory_size = self._core_at + max(particles, 1) * (2 * len(core[1]) + 1)

    def predict(self, observation: Observation, memory: Floats) -> Prediction:
        summary = kernel.summarise(*observation, memory, self._core_at, kernel.GAUSSIAN, *self._core)
        routes = kernel.routes(summary, *self._routing)
        if self._threshold:
            kernel.validate(routes, *observation[:3], memory, *self._validator, self._threshold)
        return Prediction(routes, kernel.quantiles(summary, observation.activity, *self._timing))

    def arrays(self) -> Mapping[str, Array]:
        return self._arrays

    def _layer(self, name: str) -> Floats:
        return _layer(self._arrays[f"{name}.weight"], self._arrays[f"{name}.bias"])

    def _embedding(self, name: str) -> tuple[Floats, Floats]:
        activity, features = (self._arrays[f"{name}.embedding.{key}"] for key in ("activity.weight", "features"))
        return _floats(activity), _floats(features)

    def _particle_filter(self) -> tuple[Floats, ...]:
        state, mgf = (_floats(self._arrays[f"network.core.{key}"].T) for key in ("from_state.weight", "mgf"))
        return self._layer("network.core.from_input"), state, self._layer("network.core.query"), mgf

    def _lstm(self, name: str) -> tuple[Floats, ...]:
        inputs, state, *biases = (
            self._arrays[f"{name}.core.lstm.{key}_l0"] for key in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
        )
        unused = _floats(np.zeros((state.shape[1], 0)))
        return _layer(inputs, biases[0] + biases[1]), _floats(state.T), unused, unused


def _layer(weight: Array, bias: Array) -> Floats:
    """A row for each input, and the bias as the last row."""
    return _floats(np.vstack([weight.T, bias]))


def _floats(array: Array) -> Floats:
    return np.array(array, dtype=np.float32, order="C")
