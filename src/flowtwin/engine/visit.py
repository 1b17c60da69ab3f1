"""Where one visit stands."""

from dataclasses import dataclass, field

from flowtwin.engine.resource import Request
from flowtwin.engine.tasks import Branch


@dataclass(slots=True, eq=False)
class Visit:
    """`branches` of its plan are under way, and `latest` is when the last of the finished ones was done.

    `requests` are for the servers that it has or waits for. `releasing` is its plan's.
    """

    case: int
    releasing: frozenset[int]
    branches: int
    latest: float
    gave_up: bool = False
    requests: list[Request] = field(default_factory=list)
    _joining: dict[Branch, list[float]] | None = None

    def kept(self, resource: int) -> Request | None:
        """Such a server that it has from an earlier task. A patient in a bed needs no second one."""
        for request in self.requests:
            if request.need.resource == resource and request.need.until is not None:
                return request
        return None

    def finish(self, branch: Branch, done: float) -> list[tuple[Branch, float]]:
        """End a branch. Returns those that waited for it alone or last, and when each is ready."""
        self.latest = max(self.latest, done)
        begun = []
        for follower in branch.followers:
            self._joining = self._joining or {}
            arrived = self._joining.setdefault(follower, [])
            arrived.append(done)
            if len(arrived) == follower.joins:
                begun.append((follower, max(arrived)))
        self.branches += len(begun) - 1
        return begun
