"""Policies decide each step's route and duration: the protocol, and the three that are built in."""

from importlib import import_module

from flowtwin.errors import InputError, listing
from flowtwin.policies.markov_forest import MarkovForest
from flowtwin.policies.neural.learners import LSTM, PFLSTM
from flowtwin.policies.protocol import Learner, Observation, Policy, Prediction

__all__ = [
    "LEARNERS",
    "LSTM",
    "PFLSTM",
    "Learner",
    "MarkovForest",
    "Observation",
    "Policy",
    "Prediction",
    "check_trainable",
    "learner_named",
    "obstacle_to_training",
]

LEARNERS: dict[str, type[Learner]] = {"pf-lstm": PFLSTM, "lstm": LSTM, "markov-rsf": MarkovForest}


def learner_named(name: str, **settings: object) -> Learner:
    if name not in LEARNERS:
        raise InputError(f'--policy: there is no policy "{name}". Choose from {listing(LEARNERS)}.')
    return LEARNERS[name](**settings)


def obstacle_to_training(learner: Learner) -> str | None:
    """Why it cannot be fitted in this installation, if it cannot. A saved policy runs without its trainer."""
    if isinstance(learner, MarkovForest):
        try:
            import_module("sksurv.ensemble")
        except ImportError:
            return f'The policy "{learner.name}" needs scikit-survival. Install flowtwin with its `forest` extra.'
    return None


def check_trainable(learner: Learner) -> None:
    if obstacle := obstacle_to_training(learner):
        raise InputError(obstacle)
