"""Which earlier tasks of a visit a task waits for, where some activities run side by side."""

from collections.abc import Sequence

from flowtwin.arrays import Flags


def awaited(earlier: Sequence[int], activity: int, beside: Flags) -> tuple[int, ...] | None:
    """The positions among the `earlier` activities of those that it directly follows. None is just the last one."""
    direct: list[int] = []
    before: list[int] = []
    for position in reversed(range(len(earlier))):
        other = earlier[position]
        if any(not beside[later, other] for later in before):
            before.append(other)
        elif not beside[activity, other]:
            direct.append(position)
            before.append(other)
        if not beside[other].any():
            break
    return None if direct == [len(earlier) - 1] or not earlier else tuple(direct)
