"""Policies decide each step's route and duration: the protocol, and the three that are built in."""

from flowtwin.errors import InputError, listing
from flowtwin.policies.markov_forest import MarkovForest
from flowtwin.policies.neural.settings import LSTM, PFLSTM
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
    "learner_named",
]

LEARNERS: dict[str, type[Learner]] = {"pf-lstm": PFLSTM, "lstm": LSTM, "markov-rsf": MarkovForest}


def learner_named(name: str, **settings: object) -> Learner:
    if name not in LEARNERS:
        raise InputError(f'--policy: there is no policy "{name}". Choose from {listing(LEARNERS)}.')
    return LEARNERS[name](**settings)
