"""A committed query on its way to a planner and back."""

from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from retinue.model.values import Value
from retinue.planners.results import Broken
from retinue.planners.solver import Answer, Request, Solver
from retinue.state.mind import WAITING, Mind, OpenQuery

MAX_ATTEMPTS = 3


class Job(Struct, eq=False):
    mind: Mind
    mode: str
    query: OpenQuery
    solver: Solver
    request: Request
    urgent: bool
    dispatched: float
    attempt: int = 1
    answer: Answer | None = None
    answered: bool = False
    """Set by the pool's threads, ahead of `answer`. The first answer wins."""
    sampled: float = 0
    """The seconds for which the express worker has tried it."""
    latest_tables: Callable[[], dict[str, Value]] | None = None
    """In real time, a query that has had to wait plans on the tables as they are by then. Its plan is fresher for
    it, and a worker's replicas only ever move forward."""

    def freshen(self) -> None:
        if self.latest_tables is not None:
            self.request = replace(self.request, snapshot=self.request.snapshot | self.latest_tables())

    @property
    def wanted(self) -> bool:
        active = self.mind.context_of(self.mode)
        return active is not None and active.query is self.query and active.phase is not WAITING

    @property
    def needs_work(self) -> bool:
        return not self.answered and self.wanted


def given_up(cause: str) -> Answer:
    return Answer(Broken(f"the query was lost {MAX_ATTEMPTS} times: {cause}"))
