"""Feeds the policy each recent case's steps so far, which gives it its belief about the case."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.logs.eventlog import EventLog
from flowtwin.policies import Observation, Prediction
from flowtwin.policies.replay import level_of
from flowtwin.simulation.model import Model
from flowtwin.state.steps import Steps, encode

LEAST_CHANCE = 1e-30  # of a route, so that corrections never bar them all


@dataclass(frozen=True)
class Histories:
    """`steps` has one more step for each case, which it entered at its last event, and whose activity means nothing.

    `quantiles` are of each step's minutes. `memory` and the `routes` to what comes next are of each case.
    """

    steps: Steps
    quantiles: Floats
    memory: Floats
    routes: Floats

    @property
    def under_way(self) -> Ints:
        """The row of each case's added step."""
        return self.steps.bounds[1:] - 1

    @cached_property
    def minutes_so_far(self) -> Floats:
        """Of each case."""
        return self.steps.minutes_before[self.under_way]


def replay_histories(model: Model, log: EventLog, minutes: Floats, gave_up: Flags) -> Histories:
    """`minutes` are of each event, and `gave_up` marks the cases that are known to have gone."""
    histories = _replayed(model, log, minutes, gave_up, np.ones(len(log.cases), dtype=bool))
    if not model.encoder.sees_crowd:
        return histories
    # A log does not say that a case has ended. Only now is it known who still counts in the census.
    return _replayed(model, log, minutes, gave_up, histories.routes[:, -1] > 0.5)


def predict(model: Model, activity: Ints, features: Floats, before: Floats, slot: Ints, memory: Floats) -> Prediction:
    """As the simulation would, with the same calibration. `before` are the minutes of each visit so far."""
    if not len(activity):
        no_routes = np.empty((0, len(model.activities) + 1))
        no_quantiles = np.empty((0, len(model.policy.levels)))
        return Prediction(no_routes, no_quantiles)
    seeds = np.random.default_rng(0).integers(2**62, size=len(activity))
    routes, quantiles = model.policy.predict(Observation(activity, features, slot, seeds), memory)
    if recalibration := model.corrections.recalibration:
        quantiles = recalibration.quantiles(activity, before, model.policy.levels, quantiles)
    return model.corrections.applied(activity, Prediction(routes + LEAST_CHANCE, quantiles))


def _replayed(model: Model, log: EventLog, minutes: Floats, gave_up: Flags, ended: Flags) -> Histories:
    steps = _steps(model, log, minutes, ended)
    cases = len(log.cases)
    levels = model.policy.levels
    memory = np.zeros((cases, model.policy.memory_size), dtype=np.float32)
    routes = np.empty((cases, len(model.activities) + 1))
    quantiles = np.zeros((len(steps), len(levels)))
    last = steps.bounds[1:] - 2
    for rows in steps.by_position(np.arange(cases)):
        rows = rows[rows <= last[steps.case[rows]]]
        own = steps.case[rows]
        routes[own], quantiles[rows] = predict(
            model, steps.activity[rows], steps.features[rows], steps.minutes_before[rows], own, memory
        )
    level = level_of(levels, quantiles[last], steps.minutes[last], np.full(cases, 0.5))
    routes = model.corrections.given(steps.activity[last], routes, level, steps.minutes_before[last + 1])
    routes[gave_up] = np.eye(routes.shape[1])[-1]
    return Histories(steps, quantiles, memory, routes)


def _steps(model: Model, log: EventLog, minutes: Floats, ended: Flags) -> Steps:
    # The added step of a case that has not ended lasts beyond every moment at which features are read.
    done = np.where(ended, log.departure, log.done.max() + 1)
    added = log.events.iloc[log.bounds[1:] - 1].assign(done=done)
    order = np.argsort(np.append(log.case, added["case"]), kind="stable")
    events = pd.concat([log.events, added]).iloc[order].reset_index(drop=True)
    longer = replace(log, events=events, cases=log.cases.assign(finished=True))
    planned = np.append(log.planned_order, len(minutes) + np.arange(len(added)))[order]
    return encode(longer, model.encoder, np.append(minutes, np.zeros(len(added)))[order], np.argsort(order)[planned])
