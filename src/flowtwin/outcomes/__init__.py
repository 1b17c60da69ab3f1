"""Classifiers of how a case ends: the LSTM HyperModels of Wang, Ceravolo and Damiani (arXiv 2506.03696)."""

from flowtwin.outcomes.classifier_fitting import fit_outcomes
from flowtwin.outcomes.hyperparameters import Settings
from flowtwin.outcomes.labels import Split, read_labelled
from flowtwin.outcomes.outcome_model import OutcomeModel
from flowtwin.outcomes.scoring import Scores, score_outcomes

__all__ = [
    "OutcomeModel",
    "Scores",
    "Settings",
    "Split",
    "fit_outcomes",
    "read_labelled",
    "score_outcomes",
]
