"""The same networks in Ciw, with the same patients. Every time must agree, patient by patient."""

import ciw
import numpy as np
import pandas as pd
import pytest
from by_hand import LEFT, completions, run, servers

from flowtwin.engine.tasks import Need, Task

FIRST, MOVED, SECOND = range(3)
STRICT = 1e7
RNG = np.random.default_rng(0)
MINUTES = {"first": RNG.gamma(2, 10, 5000), "second": RNG.exponential(25, 5000), "patience": RNG.exponential(60, 5000)}


class Drawn(ciw.dists.Distribution):
    def __init__(self, name):
        self.name = name

    def sample(self, t=None, ind=None):
        return float(MINUTES[self.name][ind.id_number - 1])


def in_ciw(staff, priorities=False, reneging=False, places=np.inf):
    """Two classes of patient go through two nodes. Returns the records of all who came."""
    classes = ("urgent", "minor")
    network = ciw.create_network(
        arrival_distributions={name: [ciw.dists.Exponential(0.045), None] for name in classes},
        service_distributions={name: [Drawn("first"), Drawn("second")] for name in classes},
        reneging_time_distributions={name: [Drawn("patience") if reneging else None, None] for name in classes},
        routing={name: [[0.0, 1.0], [0.0, 0.0]] for name in classes},
        priority_classes={"urgent": 0, "minor": int(priorities)},
        number_of_servers=[staff, 3],
        queue_capacities=[np.inf, places],
    )
    ciw.seed(0)
    simulation = ciw.Simulation(network)
    simulation.simulate_until_max_time(25_000)
    records = pd.DataFrame(simulation.get_all_records())
    first = records[records["node"] == 1].sort_values("id_number")
    # Those after the first who is still inside may be waiting for someone who has no record yet.
    return records, first[first["id_number"] == np.arange(1, len(first) + 1)]


def assert_same(flow, records, arrivals):
    ours = completions(flow).query("activity != @MOVED")
    settled = np.searchsorted(arrivals["arrival_date"], 22_000)
    theirs = records[records["id_number"] <= settled].sort_values(["id_number", "node"])
    ours = ours[ours["case"] < settled]
    assert settled > 1500
    assert (ours["activity"] == LEFT).tolist() == (theirs["record_type"] == "renege").tolist()
    np.testing.assert_allclose(ours["start"], theirs["service_start_date"], atol=1e-6)
    np.testing.assert_allclose(ours["done"], theirs["service_end_date"].fillna(theirs["exit_date"]), atol=1e-6)
    assert (theirs["waiting_time"] > 0).mean() > 0.2


def credit(kind, priorities):
    return STRICT * (priorities and kind == "urgent")


def first_task(case, kind, priorities, reneging, until=None):
    need = Need(0, credit=credit(kind, priorities), until=until)
    need.patience = MINUTES["patience"][case] if reneging else np.inf
    return Task(FIRST, MINUTES["first"][case], (need,), LEFT)


def second_task(case, kind, priorities):
    return Task(SECOND, MINUTES["second"][case], (Need(1, credit=credit(kind, priorities)),))


@pytest.mark.parametrize("reneging", [False, True])
@pytest.mark.parametrize("priorities", [False, True])
@pytest.mark.parametrize("scheduled", [False, True])
def test_schedules_priorities_and_reneging_agree(scheduled, priorities, reneging):
    # In Ciw a whole new team comes on at each shift, while the old one finishes. Each team is a group of ours.
    schedule = ciw.Schedule(numbers_of_servers=[1, 4, 2], shift_end_dates=[480, 960, 1440])
    teams = [servers(1, 0, 0), servers(0, 4, 0), servers(0, 0, 2)] if scheduled else [servers(2)]
    records, arrivals = in_ciw(schedule if scheduled else 2, priorities, reneging)
    plans = [
        [first_task(case, kind, priorities, reneging), second_task(case, kind, priorities)]
        for case, kind in enumerate(arrivals["customer_class"])
    ]
    assert_same(run({"first": teams, "second": [servers(3)]}, arrivals["arrival_date"], plans), records, arrivals)


@pytest.mark.parametrize(("places", "priorities", "reneging"), [(0, False, False), (2, False, False), (1, True, True)])
def test_blocking_agrees(places, priorities, reneging):
    """A patient keeps the first server until there is a place at the second node, as a boarder keeps a bed."""
    records, arrivals = in_ciw(3, priorities, reneging, places)
    assert (records["time_blocked"] > 0).mean() > 0.05
    plans = [
        [
            first_task(case, kind, priorities, reneging, until=frozenset({MOVED})),
            Task(MOVED, 0.0, (Need(2, until=frozenset({SECOND})),)),
            second_task(case, kind, priorities),
        ]
        for case, kind in enumerate(arrivals["customer_class"])
    ]
    resources = {"first": [servers(3)], "second": [servers(3)], "places": [servers(3 + places)]}
    assert_same(run(resources, arrivals["arrival_date"], plans), records, arrivals)
