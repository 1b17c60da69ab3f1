"""Runs the engine on plans that are written by hand."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import simpy

from flowtwin.engine.patient_flow import PatientFlow
from flowtwin.engine.resource import Resource, ServerGroup
from flowtwin.engine.shifts import Shifts
from flowtwin.engine.tasks import Plan

ACTIVITIES = 10
LEFT = ACTIVITIES - 1


@dataclass
class Cycle:
    """So many servers in each stretch of `minutes`, over and over."""

    servers: tuple[int, ...]
    minutes: float = 480

    def shifts(self, start, end):
        numbers = np.arange(start // self.minutes, end // self.minutes + 1).astype(int)
        numbers = numbers[(numbers * self.minutes < end) | (numbers == numbers[0])]
        return Shifts(numbers * float(self.minutes), np.array(self.servers)[numbers % len(self.servers)])

    def most_servers(self, since):
        return max(self.servers)


def servers(*numbers, takes=None, minutes=480):
    return ServerGroup(Cycle(numbers, minutes), takes)


def run(resources, arrivals, plans, hurry=None, prepare=None):
    """`resources` has the groups of servers by name. Runs until everyone's departure is known."""
    env = simpy.Environment()
    built = [Resource(env, name, groups, hurry) for name, groups in resources.items()]
    if prepare:
        prepare(built)
    flow = PatientFlow(env, built, [None] * ACTIVITIES)

    def admit(_):
        for case, (arrival, tasks) in enumerate(zip(arrivals, plans, strict=True)):
            flow.admit(case, float(arrival), Plan.of(tasks))

    env.timeout(0).callbacks.append(admit)  # As in a twin's run, patients are admitted once the clock is running.
    while not (flow.visits or flow.departures):
        env.step()
    while flow.visits:
        env.step()
    return flow


def completions(flow):
    return pd.DataFrame(flow.completions()._asdict())


def usage(flow, resource):
    return pd.DataFrame(flow.resources[resource].usage()._asdict()).sort_values(
        ["case", "requested"], ignore_index=True
    )


def poisson(rng, per_minute, count):
    return np.cumsum(rng.exponential(1 / per_minute, count))
