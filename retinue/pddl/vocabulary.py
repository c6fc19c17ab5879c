"""What a domain and a problem declare: types, objects, predicates and functions, and the initial state."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import product

from retinue import Fact
from retinue.model.errors import suggest
from retinue.model.values import Value
from retinue.pddl.syntax import Form, Node, Typed, Word, form, mistake, typed_list, unsupported, word

TOTAL_COST = "total-cost"
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.ASCII)


def number_in(node: Node) -> float | None:
    if not isinstance(node, Word) or not _NUMBER.fullmatch(node):
        return None
    if not abs(number := float(node)) < 2**53:
        raise mistake(node, "this number is too large")
    return int(number) if number.is_integer() else number


def key_of(terms: Sequence[Value]) -> Value:
    return None if not terms else terms[0] if len(terms) == 1 else tuple(terms)


class Vocabulary:
    def __init__(self, sections: dict[str, list[Form]]) -> None:
        def listed(*names: str) -> Iterable[Node]:
            return (node for name in names for section in sections.get(name, ()) for node in section[1:])

        self._parents: dict[str, list[Word]] = {"object": []}
        for section in sections.get(":types", ()):
            for kind, parents in typed_list(section[1:]):
                self._parents.setdefault(kind, []).extend(parents)
                self._parents |= {parent: [] for parent in parents if parent not in self._parents}
        self._members: dict[str, dict[str, None]] = defaultdict(dict)
        for section in (*sections.get(":constants", ()), *sections.get(":objects", ())):
            self._add_objects(typed_list(section[1:]))
        self.predicates = dict(map(self._signature, listed(":predicates")))
        self.functions = {TOTAL_COST: Typed(), **self._functions(listed(":functions"))}
        self._initial: dict[str, dict[Value, Value]] = {name: {} for name in (*self.predicates, *self.functions)}
        self._initial[TOTAL_COST][None] = 0
        for node in listed(":init"):
            self._set_initially(form(node, "each part of :init"))
        self.facts = {name: self._fact(name, values) for name, values in self._initial.items()}
        self._is_total: dict[str, bool] = {}

    def objects(self, kinds: tuple[Word, ...]) -> list[str]:
        return list({name: None for kind in kinds or ("object",) for name in self._members[self._type(kind)]})

    def object(self, node: Node) -> str:
        if (name := word(node, "an object")) not in self._members["object"]:
            raise mistake(name, f"there is no object {name!r}. {suggest(name, self._members['object'])}")
        return str(name)

    def arguments(self, atom: Form, is_function: bool) -> list[Node]:
        known, role = (self.functions, "function") if is_function else (self.predicates, "predicate")
        if atom.head not in known:
            raise mistake(atom, f"there is no {role} {atom.head!r}. {suggest(atom.head, known)}")
        return atom.operands(len(known[atom.head]))

    def is_total(self, function: str) -> bool:
        """Whether it has a value for all its arguments."""
        if function not in self._is_total:
            ranges, values = [self.objects(kinds) for _, kinds in self.functions[function]], self._initial[function]
            is_possible = math.prod(map(len, ranges)) <= len(values)
            self._is_total[function] = is_possible and all(key_of(terms) in values for terms in product(*ranges))
        return self._is_total[function]

    def _type(self, kind: str) -> str:
        if isinstance(kind, Word) and kind not in self._parents:
            raise mistake(kind, f"there is no type {kind!r}. {suggest(kind, self._parents)}")
        return kind

    def _add_objects(self, typed: Typed) -> None:
        for name, kinds in typed:
            todo = ["object", *map(self._type, kinds)]
            while todo:
                if name not in (members := self._members[kind := todo.pop()]):
                    members[str(name)] = None
                    todo += self._parents[kind]

    def _signature(self, node: Node) -> tuple[str, Typed]:
        if not (declared := form(node, "a declaration")).head:
            raise mistake(declared, "a declaration begins with a name")
        return str(declared.head), typed_list(declared[1:])

    def _functions(self, nodes: Iterable[Node]) -> dict[str, Typed]:
        functions = {}
        for node in nodes:
            if isinstance(node, Form):
                name, functions[name] = self._signature(node)
                if name in self.predicates:
                    raise mistake(node, f"{name!r} is both a predicate and a function; rename one")
            elif node.lstrip("-") not in ("", "number"):
                raise unsupported(node, "a function whose values are objects")
        return functions

    def _set_initially(self, atom: Form) -> None:
        value: Value = True
        if atom.head == "at" and len(atom) == 3 and isinstance(atom[2], Form):
            raise unsupported(atom, "a timed literal")
        if is_function := atom.head == "=":
            term, given = atom.operands(2)
            if (value := number_in(given)) is None:
                raise mistake(given, "a function's initial value is a number")
            atom = as_call(term)
        elif atom.head == "not":  # whatever is not listed is false anyway
            return
        self._initial.get(atom.head, {})[key_of([*map(self.object, self.arguments(atom, is_function))])] = value

    def _fact(self, name: str, values: dict[Value, Value]) -> Fact:
        if name in self.functions:
            return Fact(name, values if self.functions[name] else values.get(None))
        return Fact(name, values if self.predicates[name] else None in values)


def as_call(node: Node) -> Form:
    """A function with no arguments may go without its brackets."""
    if isinstance(node, Form):
        return node
    call = Form([node])
    call.place = node.place
    return call
