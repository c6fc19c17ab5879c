"""What NPCs have in common: shared facts and claims, and who must wake when they change."""

from collections import Counter
from collections.abc import Container, Iterable, Mapping

from retinue.deciding.queues import Queues
from retinue.model.declarations import Declaration
from retinue.model.values import Value
from retinue.state.mind import Mind
from retinue.state.scopes import scope_of, shared_value, squad_scope


class SharedFacts:
    def __init__(self, shared: Mapping[str, Mapping[str, Value]], minds: Iterable[Mind]) -> None:
        self._shared = shared
        self.queues = Queues()
        self._watchers: dict[tuple[str, str], set[int]] = {}
        self.members: Counter[str] = Counter()
        """How many NPCs each squad has, by scope. The default squad is not counted."""
        self.emptied: set[str] = set()
        for mind in minds:
            self.update_claims(mind)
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

    def watch(self, mind: Mind, declarations: Iterable[Declaration], watched: Container[str]) -> None:
        """Have the NPC woken by those of the facts that are in `watched`, and by no other."""
        for declaration in declarations:
            key = (scope_of(declaration, mind), declaration.name)
            if declaration.name in watched:
                self._watchers.setdefault(key, set()).add(mind.instance)
            elif (watchers := self._watchers.get(key)) is not None:
                watchers.discard(mind.instance)
                if not watchers:
                    del self._watchers[key]

    def watchers(self, scope: str, fact: str) -> Iterable[int]:
        return self._watchers.get((scope, fact), ())

    def update_claims(self, mind: Mind) -> set[int]:
        """Make a mind's claims known to the others, and say who must wake."""
        stirred: set[int] = set()
        for place, seen_by_all, concerned in self.queues.update(mind):
            stirred.update(concerned, self.watchers(place.scope, place.fact) if seen_by_all else ())
        return stirred
