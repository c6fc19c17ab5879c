"""Binding one action's conditions and effects to many lists of arguments."""

from collections.abc import Callable
from operator import itemgetter
from typing import Any

from retinue.model.actions import Action, Rules
from retinue.model.binding import params_in
from retinue.model.conditions import formula_of
from retinue.model.effects import merged
from retinue.model.values import Value


class Template:
    """Steps that agree on the arguments which a condition or an effect mentions get the very same copy of it.

    So `clear[a]` is bound once for each block and not for each pair, and what is worked out from it can be kept too.
    """

    def __init__(self, action: Action) -> None:
        rules = action.rules(action.params)
        self._names, self._count = [param.name for param in action.params], len(rules.requires)
        parts: list[tuple[Any, Value]] = [(need, formula_of(need)) for need in rules.requires]
        parts += [(effect, (effect.key, effect.value, effect.other_key, effect.formula)) for effect in rules.effects]
        self._parts = [(part, self._picker(text), dict[object, Any]()) for part, text in parts]

    def rules(self, args: tuple[Value, ...]) -> Rules:
        """Only `requires` and `effects`. Arguments go by identity, as 1 equals True, so the caller keeps them alive."""
        binding, ids, found = dict(zip(self._names, args, strict=True)), tuple(map(id, args)), []
        for part, mentioned_in, copies in self._parts:
            if (copy := copies.get(key := mentioned_in(ids))) is None:
                copy = copies[key] = part.bind(binding)
            found.append(copy)
        return Rules(tuple(found[: self._count]), merged(found[self._count :]))

    def _picker(self, text: Value) -> Callable[[tuple[int, ...]], object]:
        places = {self._names.index(param.name) for param in params_in(text)}
        return itemgetter(*places) if places else itemgetter(slice(0))
