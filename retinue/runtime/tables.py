"""The game's calls on its tables of things: checking them, and turning them into inputs."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

from retinue.deciding.shared import view_of_table
from retinue.model.declarations import FIRST_FIELD, Declaration, TableRules
from retinue.model.errors import UsageError
from retinue.model.own_types import OwnTypes
from retinue.model.refs import thing_in_words
from retinue.model.rows import MissingThing, Rows, checked_id, checked_row
from retinue.model.tables.table import MAX_ROWS, ThingId
from retinue.model.things import Things
from retinue.model.values import Value, in_order
from retinue.model.view import View
from retinue.runtime.intake import Intake
from retinue.runtime.patching import Patcher
from retinue.runtime.sharing import checked_squad
from retinue.state.inputs import Put, Tabled
from retinue.state.mind import Mind
from retinue.state.store import WORLD, scope_of, squad_scope

_BULK = 100

Fields = Mapping[str, object]
Owner = Mind | str | None
"""The NPC, or the name of the squad, through which a table is reached."""


class TableKeeper:
    def __init__(self, intake: Intake, patcher: Patcher) -> None:
        self._intake, self._crowd, self._patcher = intake, intake.scheduler.crowd, patcher
        self._declared: dict[str, TableRules] = {}
        self._index_counts: dict[str, int] = {}

    def check(self, declarations: Iterable[Declaration]) -> None:
        for declaration in declarations:
            rules, known = declaration.table, self._declared.get(declaration.name)
            if rules is not None and known is not None and rules is not known and rules.layout != known.layout:
                raise UsageError(f"two different tables are named {rules.name!r}; declare it once and share the Things")

    def forget(self, names: Iterable[str]) -> None:
        """A reload is about to declare these tables again."""
        for name in names:
            self._declared.pop(name, None)
            self._index_counts.pop(name, None)

    def learn(self, declarations: Iterable[Declaration], types: OwnTypes | None = None) -> None:
        for rules in (declaration.table for declaration in declarations if declaration.table):
            if rules.name not in self._declared:
                self._declared[rules.name] = rules
                if self._crowd.store.layouts.get(rules.name) != rules.layout:
                    self._intake.feed(Tabled(rules.name, rules.layout))
                self._intake.when_free(self._patcher.renew_rows, rules, types or OwnTypes())
            if self._index_counts.get(rules.name) != len(rules.indexes):  # a stored table, or a new machine's searches
                self._index_counts[rules.name] = len(rules.indexes)
                for scope in [scope for scope, name in self._crowd.store.tables if name == rules.name]:
                    self._index(rules, scope)

    def write(
        self,
        verb: Literal["put", "change", "drop"],
        things: Things,
        rows: Any,
        owner: Owner,
        replacing: Iterable[object] = (),
    ) -> None:
        """All the rows, or none. A call that is held until a tick ends cannot know which things will be missing."""
        declaration, intake = self._declaration(things, owner), self._intake
        if not isinstance(rows, Mapping):
            raise UsageError(f"{verb}_many takes a dict from each id to a dict of fields, not {rows!r:.80}")
        if isinstance(replacing, str) or not isinstance(replacing, Iterable):
            raise UsageError(f"replacing= takes a list of ids, not {replacing!r:.80}")
        intake.check_open()
        replaced = list(map(checked_id, in_order(replacing)))
        self.learn([declaration])
        if intake.busy:
            rows = {thing: fields and dict(fields) for thing, fields in rows.items()}
            self._changes(verb, declaration, owner, rows, is_strict=False)
        intake.when_free(self._feed, verb, declaration, owner, rows, replaced, not intake.busy)

    def rows(self, things: Things, owner: Owner) -> Rows:
        declaration, crowd = self._declaration(things, owner), self._crowd
        self.learn([declaration])
        view = view_of_table(
            declaration, crowd.store.tables.get((_scope(declaration, owner), declaration.name)), crowd.tick + 1
        )
        return Rows(View({declaration.name: view}), declaration.name)

    def _feed(
        self, verb: str, declaration: Declaration, owner: Owner, rows: Any, replaced: list[ThingId], is_strict: bool
    ) -> None:
        scope, changes = _scope(declaration, owner), self._changes(verb, declaration, owner, rows, is_strict)
        if replaced and (table := self._crowd.store.tables.get((scope, declaration.name))) is not None:
            kept = set(map(checked_id, rows))  # an id such as an enum member has another stored form
            changes |= {thing: None for thing in replaced if table.get(thing) and thing not in kept}
        if changes or scope in self._crowd.deserted:  # the same things, put again, are wanted again
            self._intake.scheduler.feed(Put(scope, declaration.name, tuple(changes.items()), verb == "put"))
        if declaration.table is not None:
            self._index(declaration.table, scope)

    def _index(self, rules: TableRules, scope: str) -> None:
        """The game expects loading a level to take a while, and not the tick after it."""
        table = self._crowd.store.tables.get((scope, rules.name))
        if table is not None and table.size > _BULK and table.layout == rules.layout:
            for key in rules.indexes - table.history.last_built.keys():
                table.index(*key)
            table.catch_up()

    def _changes(
        self, verb: str, declaration: Declaration, owner: Owner, rows: Mapping[Any, Fields], is_strict: bool
    ) -> dict[ThingId, Value]:
        rules, table = declaration.table, self._crowd.store.tables.get((_scope(declaration, owner), declaration.name))
        assert rules is not None
        room = MAX_ROWS - (table.size if table else 0)
        if verb == "put" and len(rows) > room and sum(not (table and table.get(thing)) for thing in rows) > room:
            raise UsageError(f"a table has {MAX_ROWS:,} rows at most, and {rules.name} would have more")
        changes, fades = {}, rules.layout.forget_after is not None
        for given, fields in rows.items():
            thing = checked_id(given)
            old = table.get(thing) if table else None
            new = None if verb == "drop" else checked_row(rules, thing, fields, 0, (verb == "change" and old) or ())
            if old is None and verb != "put":
                if is_strict and not (fades and verb == "drop"):  # a memory may have faded by itself
                    raise MissingThing(f"there is no {thing_in_words(rules.name, thing)} to {verb}")
            elif new is None or old is None or new[FIRST_FIELD:] != old[FIRST_FIELD:] or (fades and verb == "put"):
                changes[thing] = new and new[FIRST_FIELD:]
        return changes

    def _declaration(self, things: Things, owner: Owner) -> Declaration:
        if not isinstance(things, Things):
            raise UsageError(f'a table is given as its Things, as in put(items, 17, kind="log"), not as {things!r}')
        declaration = things._table
        self.check([declaration])
        if not isinstance(owner, Mind) and declaration.shared != (WORLD if owner is None else "squad"):
            fixes = {
                WORLD: "the world; leave squad= out",
                "squad": "a squad; say which with squad=",
                "npc": "each NPC; call the NPC's method instead",
            }
            raise UsageError(f"{declaration.name} are known by {fixes[declaration.shared or '']}")
        return declaration


def _scope(declaration: Declaration, owner: Owner) -> str:
    if isinstance(owner, Mind):
        return scope_of(declaration, owner)
    return WORLD if owner is None else squad_scope(checked_squad(owner))


def one_row(thing: object, fields: Fields | None, named: Fields) -> dict[ThingId, Fields]:
    if not isinstance(fields, Mapping | None):
        raise UsageError(f"a thing's fields are given by name or as a dict, not as {fields!r:.80}")
    return {checked_id(thing): {**fields, **named} if fields else named}
