"""Staff, beds or machines: servers that follow their shifts, and the patients who wait for them.

`simpy.Resource` has one fixed capacity for all comers, and takes a turn in the schedule for every request and release.
This one takes a turn only while someone waits.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from heapq import heapify, heappop, heappush
from itertools import chain, compress, count
from operator import add

import simpy
from simpy.events import NORMAL, URGENT, EventPriority

from flowtwin.arrays import Flags
from flowtwin.clock import WEEK
from flowtwin.engine.call_in import CallIn
from flowtwin.engine.lines import Eligibility, Lines
from flowtwin.engine.queue_rule import NOBODY, Hurry, corridor_places, free_group, hurried, next_free, next_served
from flowtwin.engine.routine import Pauses, Routine
from flowtwin.engine.shifts import Rota
from flowtwin.engine.tasks import NO_ACTIVITY, Need
from flowtwin.engine.usage import HELPER, USAGE_ROW, Usage

LAST = EventPriority(NORMAL + 1)
SHIFTS_AHEAD = 2 * WEEK


@dataclass(frozen=True)
class ServerGroup:
    """Servers that take any case or, if they are reserved, only those that `takes` marks."""

    rota: Rota
    takes: Flags | None = None


@dataclass(slots=True, eq=False)
class Request:
    """A case's claim on a server. While it is `queued`, its `routine` waits for a server of some `group`.

    `on_minutes` and `on_turnaround` are the factors of the hurry that the queue called for at that moment, and of the
    skill of any `helper`, whose group it then is.
    """

    case: int
    need: Need
    routine: Routine
    since: float
    deadline: float
    queued: bool = False
    group: int = NOBODY
    granted: float = math.nan
    on_minutes: float = 1.0
    on_turnaround: float = 1.0
    helper: "Resource | None" = None


@dataclass(eq=False)
class Skill:
    """Servers of the `helper` who have none of their own patients waiting may serve those of the `helped` resource.

    `eligibility` says which of the helper's groups do, and for whom. They take `factor` times as long, help only
    when they `may_help`, and are asked first if they are `preferred`. `groups_of` has them for each line of the helped.
    """

    helper: "Resource"
    helped: "Resource"
    eligibility: dict[int, Eligibility]
    factor: float = 1.0
    may_help: Callable[[float], bool] = lambda _: True
    preferred: bool = False
    groups_of: list[list[int]] = field(default_factory=list)


class Resource:
    def __init__(
        self,
        env: simpy.Environment,
        name: str,
        groups: Sequence[ServerGroup],
        hurry: Hurry | None = None,
        corridor: Sequence[int] = (),
        calls: Sequence[CallIn] = (),
        opens: float = -math.inf,
    ) -> None:
        """`corridor` is as in `corridor_places`. Until it `opens`, it serves only those who are taken at once."""
        self.env = env
        self.name = name
        self.groups = groups
        self.hurry = hurry
        self.corridor = corridor
        self.calls = calls
        self.waiting = 0
        self._opens = max(opens, env.now)
        self._skills: list[Skill] = []  # of its own servers
        self._helped_by: list[Skill] = []
        self._sort_into_lines()
        self._deadlines: list[tuple[float, int, Request]] = []  # Some of them may have been served since.
        self._free_at: list[list[float]] = [[] for _ in groups]
        self._on_duty = [0] * len(groups)
        self._not_held = [0] * len(groups)
        # Until it has begun, the first shift counts only for those who are taken at once.
        self._first_shift = [int(each.rota.shifts(self._opens, self._opens + 1).servers[0]) for each in groups]
        self._tickets = count()
        self._alarm = math.inf
        self._usage = bytearray()
        for group in range(len(groups)):
            routine = Routine(env)
            routine.pauses = self._follow_shifts(routine, group)
            routine.go_on()

    def learn(self, skill: Skill) -> None:
        """Give its servers a skill, before anyone has come."""
        self._skills.append(skill)
        skill.helped._helped_by.append(skill)
        skill.helped._sort_into_lines()

    def serve_at_once(self, case: int, needs: Sequence[Need], now: float, minutes: float) -> bool:
        """`take` and `release` in one, if nobody waits and a task needs only one free server while it lasts."""
        if self.waiting or len(needs) > 1 or needs[0].until is not None or self._helped_by:
            return False
        groups = self._groups_of[self._sorted.of(case, NO_ACTIVITY) if len(self.groups) > 1 else 0]
        group = free_group(groups, self._free_at, self._not_held, now)
        if group == NOBODY:
            return False
        free_at = now + max(minutes + needs[0].turnaround, 0.0)
        self._usage += USAGE_ROW.pack(case, group, now, now, free_at)
        heappush(self._free_at[group], free_at)
        return True

    def take(self, request: Request, activity: int) -> None:
        """Take a server, or join the queue until the deadline."""
        now = request.since
        line = self._sorted.of(request.case, activity)
        groups = self._groups_of[line]
        if request.need.at_once:
            servers = list(map(add, self._not_held, self._first_shift))
            group = free_group(groups, self._free_at, servers, now)
            self._grant(request, groups[-1] if group == NOBODY else group, now)
        elif self._asked_of[line] or self.calls:
            if not self._offer(request, line, now):
                self._queue(request, line, now - request.need.credit)
        elif not self.waiting and (group := free_group(groups, self._free_at, self._not_held, now)) != NOBODY:
            self._grant(request, group, now)
        else:
            self._queue(request, line, now - request.need.credit)

    def release(self, request: Request, free_at: float) -> None:
        """Give a server back. It is free from `free_at`, which may lie ahead."""
        owner = self
        if request.helper:
            owner = request.helper
            self._usage += USAGE_ROW.pack(request.case, HELPER, request.since, request.granted, free_at)
        requested = math.nan if request.helper else request.since
        owner._usage += USAGE_ROW.pack(request.case, request.group, requested, request.granted, free_at)
        owner._not_held[request.group] += 1
        heappush(owner._free_at[request.group], free_at)
        if (owner.waiting or owner._skills) and free_at < owner._alarm:
            owner._wake_at(free_at)

    def withdraw(self, request: Request) -> None:
        """Leave the queue, if still in it."""
        if not request.queued:
            return
        for line in self._lines:
            line[:] = [entry for entry in line if entry[-1] is not request]
            heapify(line)
        self.waiting -= 1
        self._usage += USAGE_ROW.pack(request.case, NOBODY, request.since, math.nan, self.env.now)
        request.queued = False
        request.routine.go_on_later()
        self._have_calls_reviewed()

    def occupy(self, minutes: float, group: int = 0) -> None:
        """Keep a server busy with work that began before the clock started."""
        heappush(self._free_at[group], self.env.now + minutes)

    def look_again(self) -> None:
        """For a moment at which a rule or a skill begins or ceases to hold."""
        self._wake_at(self.env.now)

    def queued(self) -> Iterator[tuple[Request, Sequence[int]]]:
        """Each request that waits for its own servers alone, and the groups that may serve it."""
        for line, groups, asked in zip(self._lines, self._groups_of, self._asked_of, strict=True):
            yield from ((entry[-1], groups) for entry in line if not asked)

    def most_servers(self, group: int) -> int:
        """That it may ever have from now on, with any who are called."""
        now = self.env.now
        on_call = sum(call.servers for call in self.calls if call.group == group)
        return self.groups[group].rota.most_servers(now) + on_call

    def usage(self) -> Usage:
        return Usage.of(self._usage)

    def _sort_into_lines(self) -> None:
        """Reserved servers come first. A line that gets help has skills `_asked_of`, and None for its own servers."""
        helping = [eligible for skill in self._helped_by for eligible in skill.eligibility.values()]
        self._sorted = Lines([*(Eligibility(group.takes) for group in self.groups), *helping])
        own = sorted(range(len(self.groups)), key=lambda group: self.groups[group].takes is None)
        self._groups_of = [[group for group in own if takes[group]] for takes in self._sorted.takes]
        self._lines: list[list[tuple[float, int, Request]]] = [[] for _ in self._groups_of]
        self._asked_of: list[list[Skill | None]] = [[] for _ in self._lines]
        column = len(self.groups)
        for skill in self._helped_by:
            skill.groups_of = [list(compress(skill.eligibility, takes[column:])) for takes in self._sorted.takes]
            column += len(skill.eligibility)
            for asked in compress(self._asked_of, skill.groups_of):
                asked[:] = asked or [None]
                asked.insert(asked.index(None) if skill.preferred else len(asked), skill)

    def _grant(self, request: Request, group: int, now: float, skill: Skill | None = None) -> None:
        if skill:
            request.helper = self
            request.on_minutes *= skill.factor
            request.on_turnaround *= skill.factor
        self._not_held[group] -= 1
        request.group = group
        request.granted = now

    def _offer(self, request: Request, line: int, now: float) -> bool:
        """To each who may take it, so that a rule never counts someone who need not wait.

        A resource whose alarm is due has not yet served those who came before.
        """
        for skill in self._asked_of[line] or (None,):
            owner = skill.helper if skill else self
            groups = (skill.groups_of if skill else self._groups_of)[line]
            group = free_group(groups, owner._free_at, owner._not_held, now)
            is_settled = owner._alarm > now or not (owner.waiting or self.waiting)
            if group != NOBODY and is_settled and (skill is None or skill.may_help(now)):
                self._hurry(request)
                owner._grant(request, group, now, skill)
                return True
        return False

    def _queue(self, request: Request, line: int, rank: float) -> None:
        now = request.since
        for skill in self._asked_of[line]:
            (skill.helper if skill else self)._wake_at(now)
        if self.calls or self.waiting + 1 in self.corridor:
            self._wake_at(now)
        elif not self._lines[line]:  # Behind others of the same line, the alarm is already set.
            self._wake_at(now if self.waiting else next_free(self._free_at, now))
        request.queued = True
        ticket = next(self._tickets)
        heappush(self._lines[line], (rank, ticket, request))
        self.waiting += 1
        if request.deadline < math.inf:
            heappush(self._deadlines, (request.deadline, ticket, request))
            self._wake_at(request.deadline)

    def _serve_queue(self, now: float) -> None:
        """Each who is served goes on at once, and may give the server back or ask again before the next is chosen."""
        self._alarm = -math.inf  # None is set meanwhile.
        while True:
            if self.calls:
                self._review_calls(now)
            if not ((self.waiting and self._serve_next(now)) or (self._skills and self._help(now))):
                break
        deadline = self._lose_the_impatient(now) if self._deadlines else math.inf
        if self.calls:
            self._review_calls(now)
            deadline = min([deadline, *(call.due for call in self.calls if call.due > now)])
        self._alarm = math.inf
        self._wake_at(min(next_free(self._free_at, now), deadline) if self.waiting or self._skills else deadline)

    def _serve_next(self, now: float) -> bool:
        servers = self._not_held
        if self.corridor:
            servers = [*servers[:-1], servers[-1] + corridor_places(self.corridor, self.waiting)]
        line, group = next_served(self._lines, self._groups_of, self._free_at, servers, now)
        if line == NOBODY:
            return False
        request = self._call_out(line)
        self._grant(request, group, now)
        request.routine.go_on()
        return True

    def _help(self, now: float) -> bool:
        """Serve one patient of another line than its servers' own."""
        for skill in self._skills:
            helped = skill.helped
            line, group = next_served(helped._lines, skill.groups_of, self._free_at, self._not_held, now)
            if line != NOBODY and skill.may_help(now):
                request = helped._call_out(line)
                self._grant(request, group, now, skill)
                request.routine.go_on()
                return True
        return False

    def _call_out(self, line: int) -> Request:
        """The first of a line, with the hurry that those who are left call for."""
        request = heappop(self._lines[line])[-1]
        self.waiting -= 1
        request.queued = False
        self._hurry(request)
        if self._helped_by:
            self._have_calls_reviewed()
        return request

    def _hurry(self, request: Request) -> None:
        if self.hurry:
            request.on_minutes, request.on_turnaround = hurried(self.hurry, self.waiting / (sum(self._on_duty) or 1))

    def _have_calls_reviewed(self) -> None:
        """By each resource whose calls go by this queue."""
        for resource in (self, *(skill.helper for skill in self._helped_by)):
            if resource.calls:
                resource._wake_at(self.env.now)

    def _review_calls(self, now: float) -> None:
        """Those who would rather have this resource's servers than their own are waiting for it too."""
        if now < self._opens:
            return
        wanted = (compress(skill.helped._lines, skill.groups_of) for skill in self._skills if skill.preferred)
        waiting = self.waiting + sum(map(len, chain.from_iterable(wanted)))
        for call in self.calls:
            self._add_servers(call.group, call.review(now, waiting))

    def _add_servers(self, group: int, servers: int) -> None:
        self._on_duty[group] += servers
        self._not_held[group] += servers

    def _lose_the_impatient(self, now: float) -> float:
        """Returns when the next one will give up."""
        while self._deadlines:
            deadline, _, request = self._deadlines[0]
            if request.queued and deadline > now:
                return deadline
            heappop(self._deadlines)
            self.withdraw(request)
        return math.inf

    def _wake_at(self, time: float) -> None:
        if time < self._alarm:
            self._alarm = time
            simpy.Timeout(self.env, max(time - self.env.now, 0.0), time).callbacks.append(self._wake)

    def _wake(self, alarm: simpy.Event) -> None:
        time = alarm.value
        if time == self._alarm:  # Otherwise another alarm has taken its place.
            self._serve_queue(time)

    def _follow_shifts(self, routine: Routine, group: int) -> Pauses:
        """Shifts change before all else of their moment. The first comes last, once those present have queued."""
        env = self.env
        routine.priority = LAST
        rostered = 0
        since = self._opens
        while True:
            until = math.floor(since) + SHIFTS_AHEAD
            shifts = self.groups[group].rota.shifts(since, until)
            for start, servers in zip(shifts.starts.clip(since).tolist(), shifts.servers.tolist(), strict=True):
                yield max(start - env.now, 0.0)
                routine.priority = URGENT
                self._add_servers(group, servers - rostered)
                rostered = servers
                self._first_shift[group] = 0
                if self.waiting or self._skills:
                    self._wake_at(env.now)
            yield until - env.now
            since = until
