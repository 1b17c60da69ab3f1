"""The coming hours, from the department as it is now."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import timedelta, timezone
from functools import partial

import numpy as np
import pandas as pd

from flowtwin.arrays import Floats
from flowtwin.clock import DAY, HOUR, as_times
from flowtwin.display import shown
from flowtwin.errors import SimulationError, check_seed, within
from flowtwin.live.checks import check_begun, export_notes
from flowtwin.live.current_pace import LivePace
from flowtwin.live.nowcast import Nowcast, nowcast
from flowtwin.live.sampling import draw_snapshot
from flowtwin.logs import EventLog, read_log
from flowtwin.logs.kpis import times_to_be_seen
from flowtwin.logs.times import parse_instant
from flowtwin.progress import Progress, silent
from flowtwin.scenarios import BASELINE, Scenario
from flowtwin.scenarios.skill_mix import assumptions
from flowtwin.scenarios.window import Span
from flowtwin.simulation.demand import RUN_OFF, Upcoming
from flowtwin.simulation.execution import Workers, execute
from flowtwin.simulation.model import Model
from flowtwin.simulation.profile import mean_by
from flowtwin.simulation.replication import SNAPSHOT_STREAM, Replication
from flowtwin.simulation.simulated import Simulated
from flowtwin.state.occupancy import present_at
from flowtwin.studies.intervals import Reach, errors_by_turns, real_interval
from flowtwin.studies.whatif import ScenarioSource, as_scenarios
from flowtwin.twin.conforming import conform, restaffed
from flowtwin.twin.fitting import LogSource, RosterSource, later_roster
from flowtwin.twin.twin import Twin
from flowtwin.variation import VARIANTS

MOST_HOURS = 168
MOST_REPLICATIONS = 5000
BAND = (0.1, 0.9)
LEARNED = "The twin learned from this moment, so the forecast may be better than a real one would be."


@dataclass(frozen=True)
class Forecast:
    """`census` and `tpia` are (scenarios, replications, hours): present at each hour from `at`, and the mean TPIA of
    those who arrive in the hour that begins then. `past` is the census over the hours before, as the log shows it."""

    twin: Twin
    seed: int
    at: pd.Timestamp
    scenarios: tuple[Scenario, ...]
    times: pd.Index
    census: Floats
    tpia: Floats
    past: pd.Series
    notes: tuple[str, ...]

    @property
    def table(self) -> pd.DataFrame:
        """`scenario`, `time`, and the mean `census` with its 80% band."""
        return self._fan("census", self.census)

    @property
    def waits(self) -> pd.DataFrame:
        """The same for `tpia_mean`."""
        return self._fan("tpia_mean", self.tpia)

    @property
    def changes(self) -> pd.DataFrame:
        """`scenario`, `time`, and the paired `change` in the census from the baseline's, with its 95% interval."""
        rows = [(name, time, *real_interval(*samples)) for name, time, samples in self._paired()]
        return pd.DataFrame(rows, columns=["scenario", "time", "change", "change_low", "change_high"])

    @property
    def uncertainty(self) -> pd.DataFrame:
        """The two parts of the half-width of each interval of `changes`, which add as squares."""
        rows = [(name, time, *Reach.of(*samples)) for name, time, samples in self._paired()]
        return pd.DataFrame(rows, columns=["scenario", "time", "change_noise", "change_fit"])

    def _paired(self) -> Iterator[tuple[str, pd.Timestamp, tuple[Floats, Floats]]]:
        for scenario, census in zip(self.scenarios[1:], self.census[1:], strict=True):
            for time, change in zip(self.times, (census - self.census[0]).T, strict=True):
                yield scenario.name, time, (change, errors_by_turns(change, VARIANTS))

    def _fan(self, name: str, values: Floats) -> pd.DataFrame:
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # an hour in which nobody came
            # Weibull's positions hold a further draw as often as they claim to, however few the replications.
            mean = np.nanmean(values, axis=1)
            low, high = np.nanquantile(values, BAND, axis=1, method="weibull")
        names = [scenario.name for scenario in self.scenarios]
        times = self.times[: mean.shape[1]]
        index = pd.MultiIndex.from_product([names, times], names=["scenario", "time"])
        columns = {name: mean.ravel(), f"{name}_low": low.ravel(), f"{name}_high": high.ravel()}
        return pd.DataFrame(columns, index).reset_index()

    def _repr_html_(self) -> str:
        return shown(self.table, title="The number present, with its 80% band", notes=self.notes)


def forecast(
    twin: Twin,
    log: LogSource,
    scenarios: Iterable[ScenarioSource] = (),
    *,
    at: str | pd.Timestamp,
    roster: RosterSource | None = None,
    hours: int = 8,
    replications: int = 200,
    seed: int = 0,
    workers: Workers = Workers(),
    progress: Progress = silent,
) -> Forecast:
    """Read the log up to `at`, put the cases then present into the twin, and simulate on.

    `roster` replaces the twin's own, to say who is really on duty.
    """
    within("--hours", hours, 1, MOST_HOURS)
    within("--replications", replications, 1, MOST_REPLICATIONS)
    check_seed(seed)
    compared = (BASELINE, *as_scenarios(scenarios))
    log = log if isinstance(log, EventLog) else read_log(log, twin.options, known_at=str(at))
    now = parse_instant(str(at), "--at", log.clock, twin.options.date_order)
    check_begun(log, now)
    log, unmatched = conform(log.until(now), twin)
    model = restaffed(_model_for(twin, now), later_roster(roster, log, twin))
    notes = (*assumptions(compared), *export_notes(model, log, now), *unmatched)
    if now <= twin.record.held_out_after:
        notes += (LEARNED,)
    state = nowcast(model, log, now)
    period = Span(state.wall, state.wall + hours * HOUR)
    conditions = [replace(twin, current=model).conditions(scenario, period) for scenario in compared]
    demand = _coming(model, state, hours)
    pace = LivePace.of(model, state)
    present = []
    for number in range(replications):
        rng = np.random.default_rng([seed, number, SNAPSHOT_STREAM])
        present.append(draw_snapshot(model, state, pace, rng))
    every = [
        Replication(each, demand, seed, number, present[number], variant=number % VARIANTS)
        for each in conditions
        for number in range(replications)
    ]
    paths = np.empty((len(every), 2, hours + 1))
    finished = execute(model, every, partial(_paths, hours), workers)
    for done, (position, path) in enumerate(finished, start=1):
        paths[position] = path
        progress("Simulating", done, len(every))
    census, tpia = paths.reshape(len(compared), replications, 2, -1).transpose(2, 0, 1, 3)
    times = _times(state, hours)
    return Forecast(
        twin=twin,
        seed=seed,
        at=times[0],
        scenarios=compared,
        times=times,
        census=census,
        tpia=tpia[..., :hours],
        past=_past(state, hours),
        notes=notes,
    )


def _coming(model: Model, state: Nowcast, hours: int) -> Upcoming:
    arrived = state.log.clock.wall(state.log.arrival)
    minutes = hours * HOUR
    rate_forecast = model.arrivals.rate_forecast(arrived, state.complete_since, state.wall, minutes + RUN_OFF)
    return Upcoming(state.wall, minutes, rate_forecast)


def _times(state: Nowcast, hours: int) -> pd.DatetimeIndex:
    """The present offset holds throughout, since a log that ends now cannot tell of a later change of the clocks."""
    times = as_times(state.wall + HOUR * np.arange(hours + 1))
    offset = round(state.wall - state.queues.now)
    return times.tz_localize(timezone(timedelta(minutes=offset))) if state.log.clock.aware else times


def _past(state: Nowcast, hours: int) -> pd.Series:
    log = state.log
    before = state.queues.now + HOUR * np.arange(-hours, 1)
    census = present_at(before, log.arrival, np.where(state.staying, np.inf, log.departure))
    return pd.Series(census, as_times(log.clock.wall(before)))


def _model_for(twin: Twin, now: float) -> Model:
    """A moment inside the twin's own log is forecast by the model that has not seen its held-out part."""
    return twin.earlier if twin.earlier and now < twin.record.learned_until - DAY else twin.current


def _paths(hours: int, result: Simulated) -> Floats:
    if result.exploded:
        raise SimulationError(
            f'In "{result.replication.conditions.name}", thousands were present at once. Shorten --hours.'
        )
    now = result.replication.demand.period.start
    log = result.everyone
    hour = np.where(result.scored, (log.arrival - now) // HOUR, -1).astype(int)
    tpia = mean_by(hour, times_to_be_seen(log), hours + 1)
    times = now + HOUR * np.arange(hours + 1)
    census = present_at(times, result.arrival, result.departure)
    return np.array([census, tpia])
