"""The base of real py_trees behaviours that skip the costly parts of its constructors."""

import uuid
from functools import cached_property
from typing import Any

from py_trees.common import BlackBoxLevel, Status

# Python 3.11 takes longer to look a member up than to call a function.
RUNNING, SUCCESS, FAILURE = Status.RUNNING, Status.SUCCESS, Status.FAILURE


class _Silent:
    def debug(self, message: str) -> None:
        pass

    info = warning = error = debug


class Lean:
    """What `Behaviour.__init__` would set, shared by the class or made on demand."""

    name: str
    blackboards: Any = ()
    blackbox_level = BlackBoxLevel.NOT_A_BLACKBOX
    logger: Any = _Silent()
    feedback_message = ""
    status = Status.INVALID

    @cached_property
    def id(self) -> uuid.UUID:
        return uuid.uuid4()  # only py_trees' displays and visitors ask for it

    @property
    def qualified_name(self) -> str:
        return f"{type(self).__qualname__}/{self.name}"

    def stop(self, new_status: Status = Status.INVALID) -> None:
        self.status = new_status
