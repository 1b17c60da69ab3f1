"""What the simulation asks of a policy. The built-in ones and a user's own class implement the same two protocols."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

from flowtwin.arrays import Array, Floats, Ints
from flowtwin.progress import Progress
from flowtwin.state.steps import Steps


class Observation(NamedTuple):
    """A batch of cases, each entering a step. No case is in it twice."""

    activity: Ints  # `len(activities)` is the virtual start step
    features: Floats  # (cases, features), as in `Steps`
    slot: Ints  # the case's row of the memory
    seed: Ints  # for a policy that needs chance of its own


class Prediction(NamedTuple):
    """What may happen to each case. The simulation makes the draws, so that scenarios can share them."""

    routes: Floats  # (cases, activities + 1): the chance of each next activity, and last of the end
    quantiles: Floats  # (cases, levels): the minutes of this step at the policy's `levels`


class Policy(Protocol):
    """A fitted policy. It does not change: what it remembers of a case lives in that case's row of `memory`."""

    @property
    def levels(self) -> Floats:
        """The probabilities of the predicted quantiles, rising from 0 to 1. Draws interpolate between them."""

    @property
    def memory_size(self) -> int:
        """How many numbers it keeps for each case. They are zero on arrival."""

    def predict(self, observation: Observation, memory: Floats) -> Prediction:
        """Update each case's memory, and predict. A case's answer must not depend on the rest of the batch."""

    def arrays(self) -> Mapping[str, Array]:
        """Everything that `Learner.restore` needs."""


class Learner(Protocol):
    """A kind of policy, with its settings."""

    @property
    def name(self) -> str: ...

    def fit(self, training: Steps, validation: Steps, seed: int, progress: Progress, start: Policy | None) -> Policy:
        """Learn from `training`. `start`, if given, is its own earlier policy, with the same features."""

    def restore(self, arrays: Mapping[str, Array]) -> Policy:
        """The policy that gave these arrays."""
