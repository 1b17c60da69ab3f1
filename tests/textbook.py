"""Models built by hand from textbook distributions, to hold the simulation to queueing theory."""

from dataclasses import dataclass

import numpy as np

from flowtwin.arrivals import ArrivalProcess
from flowtwin.clock import WEEK
from flowtwin.engine.queue_rule import Hurry
from flowtwin.logs import LogOptions
from flowtwin.policies import Prediction
from flowtwin.rate_variation import RateFactor
from flowtwin.scenarios import Conditions
from flowtwin.simulation.corrections import Corrections
from flowtwin.simulation.demand import Generated
from flowtwin.simulation.model import Model, ObservedRange
from flowtwin.simulation.pace import Pace
from flowtwin.simulation.recording import Recording
from flowtwin.simulation.replication import Replication
from flowtwin.simulation.simulate import simulate
from flowtwin.staffing.queues import Patience, Queue, Staffing, Turnaround
from flowtwin.staffing.roster import PoolRoster
from flowtwin.state.attributes import Attribute
from flowtwin.state.features import Encoder
from flowtwin.state.timetable import Timetable

ACTIVITIES = ("Serve", "Leave")
SERVE, LEAVE, END = range(3)
CLASS = Attribute("class", ("high", "low"))
LEVELS = np.append(1 - np.exp(-np.linspace(0, 14, 400)), 1.0)


@dataclass
class OneStep:
    """Every case is served once, for an exponential or a fixed time; or, with `again`, for ever."""

    mean: float
    fixed: bool = False
    again: bool = False
    levels = LEVELS
    memory_size = 0

    def predict(self, observation, memory):
        going_on = (observation.activity == END) | self.again
        shape = np.ones(len(LEVELS)) if self.fixed else np.append(np.linspace(0, 14, 400), 15.0)
        return Prediction(np.eye(3)[np.where(going_on, SERVE, END)], np.tile(self.mean * shape, (len(going_on), 1)))

    def arrays(self):
        return {}


def queue_model(per_hour, policy, servers, turnaround=None, hurry=None, credit=0.0, patience=None, pace=0.0):
    """Half of the cases are of the class `high`, which has `credit` minutes of priority."""
    week = np.broadcast_to(servers, WEEK).copy()
    queue = Queue(
        PoolRoster("staff", ("Serve",), week),
        turnaround or Turnaround(),
        hurry or Hurry(),
        np.array([[0, credit, 0.0]]),
    )
    leaving = (Patience("Serve", "Leave", None, np.zeros(1), np.array([[1 / patience]])),) if patience else ()
    return Model(
        LogOptions(seen=("Serve",), left=("Leave",), attributes=("class",)),
        Encoder.unscaled(ACTIVITIES, (CLASS,), None),
        ArrivalProcess(
            np.full(168, float(per_hour)),
            RateFactor(),
            RateFactor(),
            (CLASS,),
            np.array([[0], [1]]),
            np.full((8, 2), 0.5),
        ),
        Corrections(np.ones((3, 3)), np.ones(3)),
        Pace(np.zeros(3, dtype=int), np.array([pace]), np.array([8.0])),
        Timetable(),
        Staffing((queue,), leaving),
        ObservedRange(1, 60.0, 5.0, 20.0, 30),
        Recording(),
        policy,
    )


def replicate(model, days=60, replications=8):
    conditions = Conditions("baseline", model.staffing.roster)
    return list(simulate(model, [Replication(conditions, Generated(days, 1, 3), 0, n) for n in range(replications)]))


def waits(log):
    """The wait of each case, which is NaN if it gave up."""
    return log.events["start"].to_numpy() - log.ready
