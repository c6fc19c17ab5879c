"""What NPCs have in common: shared facts, claims and squads."""

from collections import Counter
from collections.abc import Iterable, Mapping

from retinue.deciding.queues import Queues
from retinue.model.declarations import Declaration
from retinue.model.values import Value
from retinue.state.mind import Mind
from retinue.state.scopes import scope_of, shared_value, squad_scope


class SharedFacts:
    def __init__(self, shared: Mapping[str, Mapping[str, Value]], minds: Iterable[Mind]) -> None:
        self._shared = shared
        self.queues = Queues()
        self.members: Counter[str] = Counter()
        """How many NPCs each squad has, by scope. The default squad is not counted."""
        self.emptied: set[str] = set()
        for mind in minds:
            self.queues.update(mind)
            self.join(mind)

    def join(self, mind: Mind) -> None:
        if mind.squad:
            self.members[squad_scope(mind.squad)] += 1

    def leave(self, mind: Mind) -> None:
        if mind.squad:
            self.members[scope := squad_scope(mind.squad)] -= 1
            if not self.members[scope]:
                del self.members[scope]
                self.emptied.add(scope)

    def view(self, mind: Mind, declarations: Iterable[Declaration]) -> dict[str, Value]:
        return {
            declaration.name: self.queues.taken_for(mind, scope_of(declaration, mind), declaration.name)
            if declaration.places
            else shared_value(declaration, self._shared.get(scope_of(declaration, mind), {}))
            for declaration in declarations
        }
