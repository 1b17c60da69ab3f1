"""The PF-LSTM paper's baseline: a Markov chain for routes, and a random survival forest for durations."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np
from pydantic import Field, PositiveInt
from pydantic.dataclasses import dataclass

from flowtwin.arrays import Array, Floats, Ints
from flowtwin.policies.forest import Forests, learn_forests
from flowtwin.policies.markov import Chain, histories
from flowtwin.policies.neural.durations import all_levels
from flowtwin.policies.protocol import Observation, Policy, Prediction
from flowtwin.progress import Progress
from flowtwin.state.steps import Steps


class MarkovForestPolicy:
    """Its memory is the latest activities, each plus one, so that zero is none."""

    levels = all_levels(40)

    def __init__(self, chain: Chain, forests: Forests, order: int) -> None:
        self.chain = chain
        self.forests = forests
        self.order = order
        self.memory_size = max(order, 2)

    def predict(self, observation: Observation, memory: Floats) -> Prediction:
        earlier = memory[observation.slot, :-1].astype(np.int64) - 1
        history = np.column_stack([observation.activity, earlier])
        memory[observation.slot] = history + 1
        features = _with_previous(observation.features, history[:, 1], len(self.forests.roots))
        quantiles = self.forests.quantiles(observation.activity, features, self.levels)
        return Prediction(self.chain.routes(history), quantiles)

    def arrays(self) -> Mapping[str, Array]:
        return vars(self.chain) | vars(self.forests)


@dataclass(frozen=True, kw_only=True, config={"extra": "forbid"})
class MarkovForest:
    """`leaf` is the fewest steps in a leaf. Small leaves cost much memory, and predict no better."""

    name: ClassVar[str] = "markov-rsf"

    order: int = Field(default=5, ge=1, le=20)
    trees: PositiveInt = 25
    leaf: int = Field(default=40, ge=5)

    def fit(self, training: Steps, validation: Steps, seed: int, progress: Progress, start: Policy | None) -> Policy:
        size = len(training.activities) + 1
        features = _with_previous(training.features, histories(training, 2)[:, 1], size)
        forests = learn_forests(
            activity=training.activity,
            features=features,
            minutes=training.minutes,
            weight=training.weight,
            size=size,
            trees=self.trees,
            leaf=self.leaf,
            seed=seed,
            progress=progress,
        )
        return MarkovForestPolicy(Chain.learn(training, validation, self.order), forests, self.order)

    def restore(self, arrays: Mapping[str, Array]) -> Policy:
        rest = dict(arrays)
        return MarkovForestPolicy(Chain(rest.pop("children"), rest.pop("chances")), Forests(**rest), self.order)


def _with_previous(features: Floats, previous: Ints, size: int) -> Floats:
    return np.hstack([features, previous[:, None] == np.arange(size)], dtype=np.float32)
