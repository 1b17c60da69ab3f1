"""When cases come, and who they are."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from flowtwin.arrays import Floats, Ints
from flowtwin.casemix import Links, chances, draw_classes, learn_links
from flowtwin.clock import DAY, HOUR, WEEK_HOURS, minute_of_week
from flowtwin.privacy import spread_small
from flowtwin.rate_variation import RateFactor, RateForecast, learn_rate_factors
from flowtwin.state.attributes import MISSING, Attribute

BLOCK = 3 * HOUR  # The mix of patients is learned for each such part of the day.
SAMPLE_CASES = 10_000  # enough to know a share to within a point
LOOK_BACK = 7 * DAY  # Older arrivals say next to nothing of how busy today is.
FITTING_ROUNDS = 10  # of the weekday and hour factors, each given the other

Factor = Callable[[Floats, pd.DataFrame], Floats]  # from when each case would come, and its attributes


@dataclass(frozen=True)
class Patients:
    """The arrivals of one replication, in order. A patient's `key` fixes every draw that is made for them."""

    wall: Floats
    attributes: pd.DataFrame
    key: Ints

    def __len__(self) -> int:
        return len(self.wall)


@dataclass(frozen=True)
class ArrivalProcess:
    """A Poisson process with a rate for each hour of the week, times a factor for each day and one for each hour.

    `profiles` lists the classes of the leading attributes, and `mix` their shares in each part of the day. Each further
    attribute is drawn by its `links`. A fit gives one leading attribute, and some saved twins have only such.
    """

    per_hour: Floats
    daily: RateFactor
    hourly: RateFactor
    attributes: tuple[Attribute, ...]
    profiles: Ints
    mix: Floats
    links: tuple[Links, ...] = ()

    @property
    def per_day(self) -> float:
        return float(self.per_hour.sum() / 7)

    def expected(self, hours: Floats) -> Floats:
        """The mean arrivals in the hours that begin at these wall-clock minutes."""
        return self.per_hour[minute_of_week(hours) // HOUR]

    def rate_forecast(self, wall: Floats, since: float, now: float, minutes: float) -> RateForecast:
        """How busy the next `minutes` will be, given that these are all who came from `since` until `now`."""
        first = max(since, now - LOOK_BACK)
        hours = np.arange(first // HOUR * HOUR, now + minutes + HOUR, HOUR)
        edges = np.clip(hours[: np.searchsorted(hours, now, side="right") + 1], first, now)
        counts = np.histogram(wall, edges)[0]
        expected = self.expected(edges[:-1]) * np.diff(edges) / HOUR
        return RateForecast.given(self.daily, self.hourly, hours, counts * (expected > 0), expected)

    def draw(self, start: float, days: int, seed: tuple[int, ...], factor: Factor, peak: float) -> Patients:
        """Arrivals from midnight `start`, at `factor` times the usual rate."""
        rng = np.random.default_rng([*seed, 0])
        daily = np.repeat(self.daily.draw(days, rng), 24)
        hourly = self.hourly.draw(24 * days, rng)
        return self.at_level(start, daily * hourly, seed, factor, peak)

    def at_level(self, start: float, level: Floats, seed: tuple[int, ...], factor: Factor, peak: float) -> Patients:
        """Arrivals in as many hours from `start` as `level` has factors on the rate.

        The usual stream and its copies are stacked, and each candidate has a height in the stack. A scenario takes
        those below its factor, so all scenarios of a seed share their patients, whichever others are run.
        """
        hours = start + HOUR * np.arange(float(len(level)))
        expected = self.expected(hours) * level
        copies = max(1, int(np.ceil(peak)))
        layers = [self._layer(hours, expected, seed, layer, factor) for layer in range(copies)]
        wall = np.concatenate([layer.wall for layer in layers])
        order = np.argsort(wall, kind="stable")
        attributes = pd.concat([layer.attributes for layer in layers]).iloc[order].reset_index(drop=True)
        return Patients(wall[order], attributes, np.concatenate([layer.key for layer in layers])[order])

    def _layer(self, hours: Floats, expected: Floats, seed: tuple[int, ...], layer: int, factor: Factor) -> Patients:
        rng = np.random.default_rng([*seed, 1 + layer])
        wall = np.repeat(hours, rng.poisson(expected))
        wall += HOUR * rng.random(len(wall))
        codes = self._classes(_block(wall), rng)
        columns = {
            attribute.name: attribute.column(codes[:, i], rng.random(len(wall)))
            for i, attribute in enumerate(self.attributes)
        }
        table = pd.DataFrame(columns, index=range(len(wall)))
        key = rng.integers(2**62, size=len(wall))
        keep = layer + rng.random(len(wall)) < factor(wall, table)
        return Patients(wall[keep], table[keep], key[keep])

    def mean_factor(self, factor: Factor, start: float, end: float) -> float:
        """How many come between two moments with this factor, over how many usually do, in a fixed sample of cases."""
        hours = np.arange(start, end, HOUR, dtype=float)
        usual = self.expected(hours) + 1e-12
        sample = self._layer(hours, usual * SAMPLE_CASES / usual.sum(), (0,), 0, lambda wall, _: np.ones(len(wall)))
        return float(factor(sample.wall, sample.attributes).mean())

    def typical_classes(self) -> Ints:
        """The attribute classes of a fixed sample of cases, a row for each."""
        rng = np.random.default_rng(0)
        hours = rng.choice(WEEK_HOURS, SAMPLE_CASES, p=self.per_hour / self.per_hour.sum())
        return self._classes(hours * HOUR % DAY // BLOCK, rng)

    def _classes(self, block: Ints, rng: np.random.Generator) -> Ints:
        profile = np.empty(len(block), dtype=int)
        for part, shares in enumerate(self.mix):
            profile[block == part] = rng.choice(len(shares), (block == part).sum(), p=shares)
        codes = self.profiles[profile]
        for links, attribute in zip(self.links, self.attributes[codes.shape[1] :], strict=True):
            drawn = draw_classes(links, np.column_stack([block, codes]), rng.random(len(block)))
            codes = np.column_stack([codes, np.where(drawn == attribute.classes, MISSING, drawn)])
        return codes


def learn_arrivals(
    wall: Floats,
    table: pd.DataFrame,
    attributes: tuple[Attribute, ...],
    covered: Floats,
    weight: Callable[[Floats], Floats],
) -> ArrivalProcess:
    """Learn from the arrivals inside the `covered` stretches, with a `weight` for each moment."""
    hours, counts, exposure = hourly_counts(wall, covered)
    per_hour = _weekly_rates(minute_of_week(hours) // HOUR, counts, exposure)
    expected = per_hour[minute_of_week(hours) // HOUR] * exposure
    # Recent weeks set the level; the shape of the week needs all of them.
    level = (weight(hours) @ counts) / (weight(hours) @ expected)
    counted = counts * (expected > 0)
    daily, hourly = learn_rate_factors(counted.reshape(-1, 24), expected.reshape(-1, 24))
    profiles, mix, links = _mix(wall, table, attributes, weight)
    return ArrivalProcess(
        per_hour=per_hour * level,
        daily=daily,
        hourly=hourly,
        attributes=attributes,
        profiles=profiles,
        mix=mix,
        links=links,
    )


def hourly_counts(wall: Floats, covered: Floats) -> tuple[Floats, Floats, Floats]:
    """Every hour of the days covered, its arrivals, and the share of it that is covered."""
    begins, ends = covered.T
    first_midnight = begins[0] // DAY * DAY
    last_midnight = (ends[-1] // DAY + 1) * DAY
    edges = np.arange(first_midnight, last_midnight + 1, HOUR)
    lengths = ends - begins
    so_far = np.column_stack([np.cumsum(lengths) - lengths, np.cumsum(lengths)])
    exposure = np.diff(np.interp(edges, covered.ravel(), so_far.ravel())) / HOUR
    stretch = np.searchsorted(begins, wall, side="right") - 1
    inside = wall <= ends[np.maximum(stretch, 0)]
    counts, _ = np.histogram(wall[inside], edges)
    return edges[:-1], counts * (exposure > 0), exposure


def _weekly_rates(hour: Ints, counts: Floats, exposure: Floats) -> Floats:
    """Weekday times hour of the day, and each hour's own departure from that as far as it is more than noise."""
    cases = np.bincount(hour, counts, WEEK_HOURS).reshape(7, 24)
    time = np.bincount(hour, exposure, WEEK_HOURS).reshape(7, 24)
    by_hour = _pooled(cases.sum(axis=0), time.sum(axis=0))
    by_weekday = _pooled(cases.sum(axis=1), time.sum(axis=1))
    weekday: Floats = np.ones(7)
    for _ in range(FITTING_ROUNDS):
        hourly = _ratio(by_hour, weekday @ time, cases.sum() / time.sum())
        weekday = _ratio(by_weekday, time @ hourly, 1.0)
    smooth = np.outer(weekday, hourly)
    expected = smooth * time
    squares = ((cases - expected) ** 2).sum()
    excess = (squares - expected.sum()) / (expected**2).sum()
    prior = 1 / max(excess, 1e-6)
    by_hour_of_week = _pooled(cases.ravel(), expected.ravel())
    return smooth.ravel() * (by_hour_of_week + prior) / (expected.ravel() + prior)


def _pooled(cases: Floats, expected: Floats) -> Floats:
    return spread_small(cases, cases, expected)


def _ratio(above: Floats, below: Floats, otherwise: float) -> Floats:
    return np.divide(above, below, out=np.full(len(above), otherwise), where=below > 0)


def _mix(
    wall: Floats, table: pd.DataFrame, attributes: tuple[Attribute, ...], weight: Callable[[Floats], Floats]
) -> tuple[Ints, Floats, tuple[Links, ...]]:
    """The `profiles`, `mix` and `links`. An attribute's last class here is that of a missing value."""
    blocks = DAY // BLOCK
    if not attributes:
        return np.empty((1, 0), dtype=int), np.ones((blocks, 1)), ()
    columns = [each.codes(table[each.name]) for each in attributes]
    sizes = [each.classes + 1 for each in attributes]
    codes = np.column_stack([_block(wall), *columns])
    first, *links = learn_links(codes, [blocks, *sizes], weight(wall))
    mix = chances(first, np.arange(blocks)[:, None])
    occurs = mix.max(axis=0) > np.finfo(float).eps
    classes = np.append(np.arange(attributes[0].classes), MISSING)
    return classes[occurs, None], mix[:, occurs], tuple(links)


def _block(wall: Floats) -> Ints:
    return minute_of_week(wall) % DAY // BLOCK
