"""What a patient will do: tasks, what each needs, and the order among them."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, product

NO_ACTIVITY = -1
END_OF_VISIT: frozenset[int] = frozenset()


@dataclass(slots=True)
class Need:
    """A server of one `resource`, which is busy for `turnaround` minutes more once it is given back.

    A turnaround below zero frees the server before a task is done, as where its end is recorded late.
    The server is given back after its own task or, with `until`, after the next task of one of those activities or the
    end of the visit. A bed is a need that outlives its task. A later task that needs it too uses the same one, and its
    `until`, if any, then holds. In the queue, `credit` counts as so many minutes already waited, and the patient
    leaves after `patience` minutes. A need that is met `at_once` takes a server whether or not one is free.
    """

    resource: int
    turnaround: float = 0.0
    credit: float = 0.0
    until: frozenset[int] | None = None
    at_once: bool = False
    patience: float = math.inf


@dataclass(slots=True)
class Task:
    """One piece of a visit: `minutes` of work, which begins once it has all its `needs`. They are taken in order.

    The log records giving up one of those waits as the activity `leaving`. `after` are the positions in the plan of the
    tasks that it waits for: by default, the one before it. It asks for its needs `delay` minutes after they are done.
    """

    activity: int
    minutes: float
    needs: tuple[Need, ...] = ()
    leaving: int = NO_ACTIVITY
    after: tuple[int, ...] | None = None
    delay: float = 0.0


# In a plan, this stands for the task that the policy decides when the patient comes to it.
UNDECIDED = Task(NO_ACTIVITY, math.nan)


@dataclass(slots=True, eq=False)
class Branch:
    """Tasks that follow one another. It begins when `joins` other branches are done, and leads to its `followers`."""

    tasks: Iterable[Task]
    joins: int = 0
    followers: tuple["Branch", ...] = ()


@dataclass(slots=True)
class Plan:
    """A patient's tasks, as the branches that begin on arrival. `releasing` are the activities that end a hold."""

    first: tuple[Branch, ...]
    releasing: frozenset[int] = END_OF_VISIT

    @classmethod
    def of(cls, tasks: Sequence[Task]) -> "Plan":
        held_until = [need.until for task in tasks for need in task.needs if need.until]
        releasing = END_OF_VISIT.union(*held_until)
        if all(task.after is None for task in tasks):
            return cls((Branch(tasks),), releasing)
        first = _branches(tasks)
        _check_holds(tasks)
        return cls(first, releasing)


def _awaited(tasks: Sequence[Task], position: int) -> set[int]:
    after = tasks[position].after
    if after is None:
        return {position - 1} if position else set()
    return set(after)


def _branches(tasks: Sequence[Task]) -> tuple[Branch, ...]:
    """The branches between the forks and joins of the tasks. Returns those that wait for none."""
    awaited = [_awaited(tasks, position) for position in range(len(tasks))]
    followers = Counter(chain.from_iterable(awaited))
    branches: list[Branch] = []
    in_branch: list[Task] = []
    for position, (task, after) in enumerate(zip(tasks, awaited, strict=True)):
        if not all(0 <= earlier < position for earlier in after):
            raise ValueError(
                f"Task {position} of a plan waits for {sorted(after)}, but may wait only for earlier ones."
            )
        if after != {position - 1} or followers[position - 1] > 1:
            in_branch = []
            branch = Branch(in_branch, joins=len(after))
            for earlier in after:
                branches[earlier].followers += (branch,)
        in_branch.append(task)
        branches.append(branch)
    return tuple(dict.fromkeys(branch for branch in branches if not branch.joins))


def _check_holds(tasks: Sequence[Task]) -> None:
    """Whether a patient has one bed or two, or still has it, must not depend on which branch is quicker."""
    before: list[set[int]] = []
    for position in range(len(tasks)):
        awaited = _awaited(tasks, position)
        before.append(awaited.union(*(before[earlier] for earlier in awaited)))
    holds = (need for task in tasks for need in task.needs if need.until is not None)
    for hold in holds:
        needing = [n for n, task in enumerate(tasks) if hold.resource in (need.resource for need in task.needs)]
        releasing = [n for n, task in enumerate(tasks) if task.activity in (hold.until or ())]
        for pair in product(needing, needing + releasing):
            first, second = sorted(pair)
            if first != second and first not in before[second]:
                raise ValueError(
                    f"Tasks {first} and {second} of a plan run side by side, but both take or give back the kept "
                    f"resource {hold.resource}. Have a task before them take it, and one after them give it back."
                )
