"""The numbers of the decision protocol."""

from msgspec import Struct
from msgspec.structs import asdict

from retinue.model.errors import DefinitionError
from retinue.planners.protocol import DEFAULT_BUDGET

_MAY_BE_ZERO = (
    "capacity_wait",
    "cancel_ticks",
    "dormant_ticks",
    "effect_ticks",
    "max_commands",
    "max_contexts",
    "max_trees",
)
_LARGEST = 2**60
"""Added to a tick, it can still be stored."""


class Settings(Struct, frozen=True, kw_only=True):
    """Times are in ticks. A limit of None is no limit."""

    search_budget: int = DEFAULT_BUDGET
    """Expansions for each search."""
    max_failures: int = 3
    """Consecutive failures that shut a mode's gate."""
    cooldown: int = 60
    """How long a gate first stays shut. It doubles each time, up to `max_cooldown`."""
    max_cooldown: int = 960
    stale_streak: int = 3
    """Stale candidates in a row, after which a query is answered in place if that is quick."""
    effect_ticks: int = 2
    """How long after a success receipt the effect may take to show."""
    cancel_ticks: int = 30
    """How long the game may take to close a cancelled command."""
    dormant_ticks: int = 600
    """How long a stored NPC that is not spawned again keeps its claims, its turns in queues and its capacity."""
    capacity_wait: int = 3
    """How long a candidate waits for a free tree or command slot."""
    max_contexts: int | None = None
    """NPCs that may be in a mode with a goal, tasks or steps at once."""
    max_trees: int | None = None
    max_commands: int | None = None

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            least = 0 if name in _MAY_BE_ZERO else 1
            unlimited = value is None and name in ("max_contexts", "max_trees", "max_commands")
            if not unlimited and (type(value) is not int or not least <= value <= _LARGEST):
                raise DefinitionError(
                    f"the setting {name} is a whole number, {least} or more, up to 2**60, not {value!r}"
                )

    @property
    def limits_capacity(self) -> bool:
        """Whether any limit on contexts, trees or commands is set."""
        return (self.max_contexts, self.max_trees, self.max_commands) != (None, None, None)
