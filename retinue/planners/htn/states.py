"""The object that a domain's functions get as their state. It is of the author's class, and its `__dict__` a table."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from retinue.model.errors import UsageError
from retinue.model.rows import Rows
from retinue.planners.htn.language import State
from retinue.planners.htn.tables import clone

_attribute = object.__getattribute__
_new: Any = object.__new__


class _KeyedState(State):  # type: ignore[misc]
    """All of its variables are dicts. `state[search]` asks anything of it."""

    __dict__: Any
    __iter__ = None  # __getitem__ alone would make it iterable

    def __getitem__(self, question: object) -> Any:
        return self.__dict__._space.facts.ask(question)

    @property
    def __name__(self) -> str:
        return "state"

    def __setattr__(self, name: str, value: Any) -> None:
        variables = self.__dict__
        if name in self._setters:
            object.__setattr__(self, name, value)
        elif name in (variables._space.tables or ()):
            raise UsageError(f"an operator cannot assign to the table {name}; give its Action effects on a target")
        else:
            variables[name] = value
            if variables._space.is_all_keyed and not isinstance(value, dict):
                variables._space.expect_any_variable()

    def __delattr__(self, name: str) -> None:
        del self.__dict__[name]

    def __copy__(self) -> Any:
        return plain_state(self.__dict__._space.state_class, self.__dict__.copy())

    def __deepcopy__(self, memo: object) -> Any:
        return plain_state(self.__dict__._space.state_class, clone(self.__dict__))

    _setters: frozenset[str] = frozenset()


class _MixedState(_KeyedState):
    """Also sees the first read of a variable that has no keys. A `__getattr__` slows every read, so it is apart.

    Tables of things are no variables, so nothing that goes through the variables copies or reads a whole one.
    """

    def __getattr__(self, name: str) -> Any:
        space = self.__dict__._space
        if name in (space.tables or ()):
            return Rows(space.facts, name)
        try:
            return self.__dict__[name]
        except KeyError:
            raise AttributeError(f"the state has no variable {name!r}; declare it as a Fact") from None


class _LoggedState(_MixedState):
    def __getattribute__(self, name: str) -> Any:
        if name != "__dict__":
            _attribute(self, "__dict__")._space.log[None, name] = None
        return _attribute(self, name)


class StateClasses(NamedTuple):
    keyed: type
    mixed: type
    logged: type


@lru_cache(maxsize=64)
def classes_for(authors: type) -> StateClasses:
    ours = _KeyedState, _MixedState, _LoggedState
    if authors is State:
        return StateClasses(*ours)
    own = {name: value for base in authors.__mro__[::-1] for name, value in vars(base).items() if name[:2] != "__"}
    members: dict[str, Any] = {name: _or_default(name, v) for name, v in own.items() if not hasattr(v, "__get__")}
    members["_setters"] = frozenset(name for name, value in own.items() if hasattr(value, "__set__"))
    return StateClasses(*(type(authors)(authors.__name__, (authors, base), members) for base in ours))


def _or_default(name: str, default: Any) -> property:
    """A class's attribute would hide a variable of its name that has not been read yet."""
    return property(lambda state: state.__dict__.get(name, default))


def plain_state(kind: type, variables: dict[str, Any]) -> Any:
    """An ordinary instance, which notes nothing."""
    state = _new(kind)
    state.__dict__.update(variables, __name__="state")
    return state


def can_hold_state(kind: Any) -> bool:
    is_plain = isinstance(kind, type) and kind.__new__ is _new and kind is not object
    return is_plain and not issubclass(kind, Mapping)


def class_of(state: Any, otherwise: type) -> type:
    kind = type(state)
    return otherwise if kind is State or kind is dict or not can_hold_state(kind) else kind
