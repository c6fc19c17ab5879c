"""`Things`: a table of the things in a game, and the searches that users write over it."""

from collections.abc import Callable, Mapping
from typing import Any, overload

from retinue.model.binding import Placeholder
from retinue.model.conditions import ConditionLike, as_conditions, formula_of, refuse_bool
from retinue.model.declarations import Declaration, KnownBy, TableRules
from retinue.model.errors import DefinitionError, UsageError, suggest
from retinue.model.facts import Fact
from retinue.model.formulas import Formula, evaluate, loose_column, loose_columns, mapped, words
from retinue.model.kinds import is_own_class
from retinue.model.layout import Layout
from retinue.model.operands import Computed, Operand, declarations_in
from retinue.model.rows import Rows, Thing, checked_id, table_view_of
from retinue.model.tables.searches import WHOLE, Need, filter_of
from retinue.model.terms import Term, may_be_number, operand_formula
from retinue.model.values import Keyed, Value, freeze_name, is_point, label, plain_number
from retinue.model.view import Facts, View

MAX_FIELDS = 256
_RESERVED = ("id", "age", "seen_at", "free", "used", "unclaimed", "where")


class Matches(Computed):
    """Some of a table's things. `facts[matches]` gives them as a tuple. As a condition, it means that there are any."""

    __iter__ = None

    def __init__(self, table: Declaration) -> None:
        assert table.table is not None
        self._table, self._rules, self._declarations = table, table.table, (table,)
        self._where: tuple[Formula, ...] = ()
        self._origin: Formula = None
        self._radius: Formula = None
        self._score: Formula = None
        self._limit: int | None = None
        self._need: Need = None

    def where(self, *conditions: ConditionLike) -> "Matches":
        """Those of which all these hold, as in `items.where(items.kind == "log")`. A `Check` gets the id last."""
        listed, this = as_conditions(conditions), ("column", self._rules.name, "id")
        found = tuple(each for condition in listed for leaf in condition.leaves() for each in leaf.declarations())
        formulas = (_calling_with(formula_of(condition), this) for condition in listed)
        return self._with(found, _where=(*self._where, *formulas))

    def within(self, radius: object, *, of: object) -> "Matches":
        """Those no further than `radius` from a position, nearest first."""
        if radius is not None and not may_be_number(radius):
            raise DefinitionError(f"a radius is a number, not {radius!r}")
        narrowed = self._from(of)
        if narrowed._radius is not None:
            narrowed = narrowed._without_radius()
        return narrowed._with(declarations_in(radius), _radius=operand_formula(radius))

    def free(self) -> "Matches":
        """Those on which no other NPC has a claim."""
        return self._with((), _need=WHOLE)

    def any(self) -> Term:
        """Whether there is one at least."""
        return Term(self._find("any"), self._declarations)

    def count(self) -> Term:
        """How many there are."""
        return Term(self._find("count"), self._declarations)

    @overload
    def nearest(self, to: object) -> "Pick": ...
    @overload
    def nearest(self, to: object, limit: int) -> "Matches": ...
    def nearest(self, to: object, limit: int | None = None) -> "Pick | Matches":
        """The one that is nearest to a position or, with a limit, so many of the nearest. Ties go by id."""
        return self._from(to)._limited(limit)

    @overload
    def best(self, score: object) -> "Pick": ...
    @overload
    def best(self, score: object, limit: int) -> "Matches": ...
    def best(self, score: object, limit: int | None = None) -> "Pick | Matches":
        """As `nearest`, for the highest score: a term over the table's fields, or `score(facts, id)`."""
        return self._by(score)._limited(limit)

    @property
    def _formula(self) -> Formula:
        return self._find("all")

    def _find(self, verb: str) -> Formula:
        is_spatial = self._origin is not None or (verb in ("any", "count") and self._rules.layout.position is not None)
        if self._where or is_spatial:
            self._rules.indexes.add((_indexed_columns(self._where, self._rules.layout), is_spatial))
        parts = (self._where, self._origin, self._radius, self._score, self._limit, self._need)
        return ("find", self._rules.name, verb, *parts)

    def _read(self, facts: Any) -> Value:
        return tuple([Thing(facts, self._rules.name, thing) for thing in evaluate(self._formula, facts)])

    def _with(self, declarations: tuple[Declaration, ...], **changes: object) -> "Matches":
        if self._limit is not None:
            raise DefinitionError(f"`{self}` has a limit already; put nearest() or best() last")
        narrowed = Matches(self._table)
        vars(narrowed).update({name: vars(self)[name] for name in vars(narrowed)}, **changes)
        narrowed._declarations += declarations
        return narrowed

    def _from(self, origin: object) -> "Matches":
        rules, formula = self._rules, operand_formula(origin)
        if rules.layout.position is None:
            raise DefinitionError(f"{rules.name} have no position; give them a field such as at=(0.0, 0.0)")
        if formula[0] == "const" and not isinstance(origin, Placeholder) and not is_point(formula[1], rules.dimensions):
            raise UsageError(f"a search of {rules.name} starts from {rules.dimensions} finite numbers, not {origin!r}")
        moved = self._without_radius() if self._radius and formula != self._origin else self
        return moved._with(declarations_in(origin), _origin=formula)

    def _without_radius(self) -> "Matches":
        """The same things, with the radius as a filter, so that the search can start from elsewhere."""
        rules = self._rules
        position = ("column", rules.name, rules.layout.position)
        away = ("distance", rules.name if rules.distance else None, self._origin, position)
        return self._with((), _where=(*self._where, ("<=", away, self._radius)), _radius=None)

    def _by(self, score: object) -> "Matches":
        if callable(score):
            return self._with((), _score=("call", "score", score, ("column", self._rules.name, "id")))
        if not may_be_number(score):
            raise DefinitionError(f"a score is a number, as in items.best(items.size), or a function, not {score!r}")
        return self._with(declarations_in(score), _score=operand_formula(score))

    def _limited(self, limit: int | None) -> "Pick | Matches":
        if limit is None:
            return Pick(self._find("one"), self._declarations, self._table)
        if type(limit := plain_number(limit)) is not int or limit < 1:
            raise DefinitionError(f"a limit is a whole number, 1 or more, not {limit!r}")
        return self._with((), _limit=limit)

    def __invert__(self) -> Any:
        return ~self.any()

    def __bool__(self) -> bool:
        refuse_bool(self)

    def __repr__(self) -> str:
        return words(self._formula)


class Pick(Term):
    """One thing, or None. Its fields are its attributes. As an argument or a fact's value, it is its id."""

    __slots__ = ("_table",)

    def __init__(self, formula: Formula, declarations: tuple[Declaration, ...], table: Declaration) -> None:
        super().__init__(formula, declarations)
        self._table = table

    def __getattr__(self, field: str) -> Term:
        if field.startswith("_"):
            raise AttributeError(field)
        formula = ("field", self._table.name, self._formula, field)
        return Term(formula, self._declarations, _field_of(self._table, field))

    def _read(self, facts: Any) -> Value:
        thing = evaluate(self._formula, facts)
        return None if thing is None else Thing(facts, self._table.name, thing)


class Things(Matches):
    """A table of things, each with an id and these fields. A field's default fixes its type.

    A field that is given one of the game's own classes, in place of a default, holds None or one of those.

    `items.kind` is a field, for `where` and `best`. `facts[items]` gives the `Rows`, and `items[fact]` the thing whose
    id a fact holds.

    known_by: it is stored once for the "world", for each "squad", or for each "npc".
    forget_after: a thing is dropped so many ticks after it was last put. It then has an `age` and a `seen_at` tick.
    position: the field that says where a thing is, in 2D or 3D. By default it is `at`.
    distance: the game's own `distance(facts, a, b)` between positions, or None where there is no way.
    shortcuts: set it if that distance can be less than the positions differ along one axis, as with portals.
    grain: a target may move this far without making a new plan stale.

    A field whose default is None may hold any type. A position must be finite. A field named like a method, such as
    `count`, hides it, but `items.where().count()` still works. Ids are ordered with numbers before strings.

    An NPC that changes squad plans again if its plan has claims in the old one. It keeps its lasting claims.
    """

    def __init__(
        self,
        name: str,
        /,
        *,
        known_by: KnownBy = "world",
        forget_after: int | None = None,
        position: str | None = None,
        distance: Callable[[Facts, Any, Any], float | None] | None = None,
        shortcuts: bool = False,
        grain: float | None = None,
        **fields: object,
    ) -> None:
        if not isinstance(name, str) or not name:
            raise DefinitionError(f'Things take their name first, as in Things("items", kind="log"); got {name!r}')
        declared = tuple(_declared_field(f"{name}.{field}", default) for field, default in fields.items())
        position = position or (
            "at" if any(f.name == f"{name}.at" and type(f.default) is tuple for f in declared) else None
        )
        layout = Layout(tuple(fields), tuple(found.default for found in declared), position, plain_number(forget_after))
        rules = TableRules(name := freeze_name(name), layout, declared, distance, shortcuts, plain_number(grain))
        if mistake := _mistake_in(rules, known_by):
            raise DefinitionError(f"things {name!r}: {mistake}")
        super().__init__(Declaration(name, Keyed(), shared=known_by, table=rules))
        for field in (*fields, "id", *(("age", "seen_at") if forget_after else ())):
            setattr(self, field, Term(("column", name, field), (self._table,), _field_of(self._table, field)))

    def __getattr__(self, field: str) -> Term:
        if field.startswith("_"):
            raise AttributeError(field)
        _field_of(self._table, field)
        raise AttributeError(field)

    def __getitem__(self, thing: object) -> Any:
        """The thing of that id. The id may be a fact's value, a term's or a parameter's."""
        if isinstance(thing, Operand | Computed):
            if loose := [column for column in loose_columns(operand_formula(thing)) if column[1] == self._rules.name]:
                raise loose_column(loose[0])
            formula = ("field", self._rules.name, operand_formula(thing), "id")
            return Pick(formula, declarations_in(self, thing), self._table)
        return Fields(self._table, thing if isinstance(thing, Placeholder) else checked_id(thing))

    def rows(self, rows: Mapping[Any, Mapping[str, object]]) -> Rows:
        """A table with no runtime, for a planner's `solve`. It keeps its index from one call to the next."""
        return Rows(View({self._rules.name: table_view_of(self._rules, rows)}), self._rules.name)

    def _read(self, facts: Any) -> Value:
        return Rows(facts, self._rules.name)

    def __repr__(self) -> str:
        return self._rules.name


class Fields:
    """One thing's fields, as facts for conditions and effects."""

    def __init__(self, table: Declaration, thing: Value) -> None:
        self._table, self._thing = table, thing

    def __getattr__(self, field: str) -> Fact:
        if field.startswith("_"):
            raise AttributeError(field)
        if field != "free":
            _field_of(self._table, field)
        return field_fact(self._table, self._thing, field)

    def __repr__(self) -> str:
        return label(self._table.name, self._thing)


class _UnknownField(DefinitionError, AttributeError):
    pass


def field_fact(table: Declaration, thing: Value, field: str) -> Fact:
    fact: Fact = Fact.__new__(Fact)
    fact.name, fact.key, fact.declaration = table.name, (thing, f".{field}"), table
    return fact


def _declared_field(name: str, default: object) -> Declaration:
    return (Fact(name, holds=default) if is_own_class(default) else Fact(name, default)).declaration


def _field_of(table: Declaration, field: str) -> tuple[TableRules, str] | None:
    """What checks the values that it is compared with. It raises if there is no such field."""
    rules = table.table
    assert rules is not None
    if field in rules.layout.fields:
        return rules, field
    if field == "id" or (field in ("age", "seen_at") and rules.layout.forget_after):
        return None
    hint = "Give the table forget_after=." if field in ("age", "seen_at") else suggest(field, rules.layout.fields)
    raise _UnknownField(f"{rules.name} have no field {field!r}. {hint}")


def _indexed_columns(where: tuple[Formula, ...], layout: Layout) -> tuple[int, ...]:
    """Whatever values the facts turn out to have."""
    flags = [part for part in where if (part[1] if part[0] == "not" else part)[0] == "column"]
    equalities = [part for part in where if part[0] == "==" and part[1][0] == "column" and not loose_columns(part[2])]
    tests = (*flags, *(("==", part[1], ("const", None)) for part in equalities))
    return (
        filter_of(tests, layout).columns
        if all(column[2] in layout.fields for part in tests for column in loose_columns(part))
        else ()
    )


def _calling_with(formula: Formula, this: Formula) -> Formula:
    if formula[0] == "call":
        return (*formula, this)
    return mapped(formula, lambda part: _calling_with(part, this)) if formula[0] in ("and", "or", "not") else formula


def _mistake_in(rules: TableRules, known_by: object) -> str | None:
    layout = rules.layout
    if known_by not in ("world", "squad", "npc"):
        return f'known_by is "world", "squad" or "npc", not {known_by!r}'
    if len(layout.fields) > MAX_FIELDS:
        return f"a table has {MAX_FIELDS} fields at most"
    if bad := [field for field in layout.fields if field in _RESERVED or not field.isidentifier() or field[0] == "_"]:
        return f"a field cannot be named {bad[0]!r}"
    if layout.forget_after is not None and (
        type(layout.forget_after) is not int or not 0 < layout.forget_after < 2**60
    ):
        return f"forget_after is a number of ticks, 1 or more, not {layout.forget_after!r}"
    if layout.position is not None:
        default = dict(zip(layout.fields, layout.defaults, strict=True)).get(layout.position)
        if not (is_point(default, 2) or is_point(default, 3)):
            return f"the position {layout.position!r} must be a field whose default is two or three numbers"
    if rules.distance is not None and not (callable(rules.distance) and layout.position):
        return "distance= takes a function (facts, a, b), and needs a position"
    if rules.grain is not None and not (isinstance(rules.grain, int | float) and rules.grain > 0):
        return f"grain must be above 0, not {rules.grain!r}"
    return None
