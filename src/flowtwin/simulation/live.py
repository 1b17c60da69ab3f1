"""A replication that starts with the department as it is now."""

import math

import numpy as np

from flowtwin.clock import HOUR
from flowtwin.simulation.department import RECORD, Department, Process
from flowtwin.simulation.present import Ongoing, Place


class LiveDepartment(Department):
    def admit(self) -> Process:
        """Those present take up their steps, the ones being served before the ones who wait. Then others come."""
        present, staffing = self.replication.present, self.workings.staffing
        assert present
        groups, ready = (
            np.array(values)
            for values in ([s.place.group for s in present.ongoing], [s.ready for s in present.ongoing])
        )
        self.lane.observer.seat(self.lane.number, self.env.now, groups.astype(int), ready, present.recent_arrivals)
        for queue in staffing.queues if staffing else ():
            for minutes in present.turnarounds.get(queue.roster.name, ()):
                station = self.stations[self.workings.encoder.activities.index(queue.roster.activities[0])]
                assert station
                station.pool.occupy(minutes)
        self.present = len(present.ongoing)
        for case, step in sorted(enumerate(present.ongoing), key=self._turn):
            self.env.process(self.carry_on(case, step))
        yield from super().admit()

    def close(self) -> Process:
        """A forecast needs the census until its last hour, and those who come by then only until they are seen."""
        yield self.env.timeout(self.period.scored_until - self.env.now)
        while self.workings.options.seen and self._any_unseen():
            yield self.env.timeout(HOUR)
        self.over = True

    def _any_unseen(self) -> bool:
        case, activity = np.reshape(self.records, (-1, len(RECORD))).T[:2].astype(int)
        waiting = (self.patients.wall >= self.period.scored_from) & (self.patients.wall < self.period.scored_until)
        waiting[case[np.isin(self.workings.encoder.activities, self.workings.options.seen)[activity]]] = False
        return bool(np.isinf(self.departures)[waiting].any())

    def _turn(self, numbered: tuple[int, Ongoing]) -> float:
        case, step = numbered
        station = self.stations[step.place.activity]
        return step.ready - station.credit[case] if station and step.queueing else -math.inf

    def carry_on(self, case: int, step: Ongoing) -> Process:
        """Finish the step that is under way, and go on as any visit does."""
        place, slot, following = step.place, self.lane.memory.take(), step.following
        self.lane.memory.rows[slot] = step.memory
        station, left, done = self.stations[place.activity], step.minutes - step.spent, place.activity
        if station is None:
            start = math.nan
            yield self.env.timeout(self.sojourn(place.activity, left))
        elif not step.queueing:
            start, left = self.env.now - step.spent, self.scaled(place.activity, left)
            station.pool.occupy(left + station.turnaround[case])
            yield self.env.timeout(left)
        elif (start := (yield station.request(case, step.ready, self.scaled(place.activity, left)))) is None:
            start, done, following = math.nan, station.left, self.end
        self.records.extend((case, done, start, self.env.now, place.activity))
        onward = Place(
            place.step + 1,
            following,
            place.activity,
            place.group,
            step.ready,
            step.minutes,
            place.elapsed + step.minutes,
        )
        yield from self.visit(case, False, slot, onward)
