"""`Joint` and `Role`: work that several NPCs do together."""

import copy
import math
from collections.abc import Iterable
from graphlib import CycleError, TopologicalSorter
from typing import Any, Literal, NamedTuple, Self

from retinue.model.actions import Action, action_table, as_effects, is_of_things
from retinue.model.claims import Claim, Resource, StepClaim
from retinue.model.clock import CLOCK
from retinue.model.conditions import Check, as_conditions, declared_in
from retinue.model.declarations import Declaration, by_name
from retinue.model.effects import Effect
from retinue.model.errors import DefinitionError, UsageError, suggest
from retinue.model.expr import Condition, ConditionLike
from retinue.model.facts import Fact
from retinue.model.params import Param, membership
from retinue.model.refs import Free
from retinue.model.steps import Call
from retinue.model.terms import Term
from retinue.model.things import Fields
from retinue.model.values import Value, freeze_name, in_given_order, plain_number
from retinue.model.view import Declared, OfFacts

MOST_ROLES = 32
"""Each is priced for each candidate. Any number of NPCs may hold the same one."""


class Role:
    """A part in a `Joint`. Its holder gives one command, unless the role has work of its own or `performs` steps.

    needs: how many hold it, or the least and the most, as in `(2, 4)`.
    when: who qualifies. A holder that stops qualifying leaves, unless its command has begun.
    cost: a number, a term, or `cost(facts, *args)`. The roles go to those for whom they cost least in all.
    requires: what its holder must bring about before it is ready.
    effects: those for its holders alone.
    command: the name of its command, if that is not the joint action's. It has the joint action's arguments.
    after: the roles that must be done before it starts.
    goal, tasks, do: the work of a standing role, as in a `Mode`. The joint action's parameters may stand in them.
    planner: for that work and for getting ready, in place of the mode's.
    loop: a standing role is never done, and lasts for as long as the team. With no work, it is a post: its holder
        gives no command, and its other modes can read `joint["role"].held`.
    performs: Actions. Where the first role's plan comes to one of these, this role's holders do it.
    """

    def __init__(
        self,
        name: str,
        *,
        needs: int | tuple[int, int] = 1,
        when: Iterable[ConditionLike] = (),
        cost: float | Term | Declared | OfFacts[float] = 0,
        requires: Iterable[ConditionLike] = (),
        effects: Iterable[Effect] = (),
        command: str | None = None,
        after: Iterable["Role | str"] = (),
        goal: Iterable[ConditionLike | Action] = (),
        tasks: Iterable[Any] = (),
        do: Any = None,
        planner: Any = None,
        loop: bool = False,
        performs: Iterable[Action] = (),
    ) -> None:
        if not isinstance(name, str) or not name or "/" in name or "." in name:
            raise DefinitionError(f"a Role takes its name first, a string with no '/' or '.' in it; got {name!r}")
        self.name, self.cost, self.command = freeze_name(name), cost, command
        self.do, self.planner, self.loop = do, planner, loop
        try:
            self.least, self.most = _as_bounds(needs)
            self.when, self.requires, self.effects = as_conditions(when), as_conditions(requires), as_effects(effects)
            self.after = tuple(other.name if isinstance(other, Role) else other for other in _listed(after, "after"))
            self.goal, self.tasks = _listed(goal, "goal"), _listed(tasks, "tasks")
            self.performs = action_table(_listed(performs, "performs"))
            has_work = bool(self.goal or self.tasks) or do is not None
            self.is_post = loop and not (has_work or self.performs or command)
            """Whether it is only held."""
            self.is_standing = has_work or self.is_post
            """Whether it is a post or has work of its own, and so has no part in the common start."""
            self.is_command = not (self.is_standing or self.performs)
            """Whether its holder gives one command."""
            self.ends = not (loop or self.performs)
            """Whether the team waits for it to be done."""
            self._check()
        except DefinitionError as error:
            raise DefinitionError(f"role {name!r}: {error}") from None

    def _check(self) -> None:
        if self.is_standing + bool(self.performs) + (self.command is not None) > 1:
            raise DefinitionError("it has a command, or work of its own, or performs another's steps; choose one")
        if self.loop and not self.is_standing:
            raise DefinitionError("loop= is for a role with goal=, tasks= or do=, or with nothing to do")
        if self.performs and self.after:
            raise DefinitionError("the plan puts the steps that it performs in order, so it has no after=")
        for action in self.performs.values():
            if action.claims or isinstance(action, Joint):
                raise DefinitionError(f"it performs only plain actions with no claims, and {action.name!r} is none")

    def _placed_in(self, joint: "Joint") -> Self:
        """With the joint action's parameters at their positions."""
        placed = copy.copy(self)
        placed.when = tuple(map(joint._placed, self.when))
        placed.requires = tuple(map(joint._placed, self.requires))
        placed.effects = tuple([effect.rewritten(joint._placed) for effect in self.effects])
        return placed

    def __repr__(self) -> str:
        return f"Role({self.name!r})"


class JointRole(NamedTuple):
    """One role of one joint action, for a mode's `joins`."""

    joint: "Joint"
    role: Role

    @property
    def held(self) -> Fact[bool]:
        """An owned fact, which is true while the NPC holds this post."""
        if not self.role.is_post:
            raise DefinitionError(f"held is for a post, which has loop=True and no work; {self.role.name!r} is not one")
        return Fact(f"{self.joint.name}:{self.role.name}", False, owned=True)


class Joint(Action):
    """An action that needs several NPCs. The NPC that comes to it in a plan offers it, and takes its first role.

    `params`, `requires`, `expects`, `cost` and `duration` are an `Action`'s, for the NPC that offers, and `requires`
    must still hold when the team starts. `during`, `time_limit`, `open_ended` and `uninterruptible` hold for every
    member. `joint["role"]` is one role, for `joins`. A `cooldown` goes on the mode that offers or joins.

    roles: up to 32 `Role`s.
    effects: those for every member. Owned ones are written for all the members at once, when the team has succeeded.
    claims: the team takes them when it is formed.
    among: "squad" offers it only to the NPC's squad, and a parameter only to the NPC or NPCs that this names.
    within, of: it is offered only to those whose fact `of` is a position within this distance of the offerer's.
    enough: it succeeds when so many members have. By default all must.
    spares: whether another NPC may take over from a member that is lost. One always may in a standing role.
    commitment: the share by which another NPC must be cheaper, to take a standing role from its holder.
    offer_ticks, gather_ticks: the time limits for filling the roles and for getting ready, in place of the settings.
    """

    __iter__ = None

    def __init__(
        self,
        name: str,
        *,
        roles: Iterable[Role],
        params: Iterable[Param] = (),
        requires: Iterable[ConditionLike] = (),
        effects: Iterable[Effect] = (),
        expects: Iterable[Effect] = (),
        cost: float | Term | Declared | OfFacts[float] = 1,
        duration: float | Term | Declared | Param | None = None,
        during: Iterable[ConditionLike] = (),
        time_limit: int | None = None,
        open_ended: bool = False,
        uninterruptible: bool = False,
        claims: Iterable[Resource | Condition | Param | Fields | Claim] = (),
        among: Literal["squad"] | Param | None = None,
        within: float | None = None,
        of: Declared | None = None,
        enough: int | None = None,
        spares: bool = False,
        commitment: float = 0.5,
        offer_ticks: int | None = None,
        gather_ticks: int | None = None,
        cooldown: None = None,
    ) -> None:
        if cooldown is not None:
            raise DefinitionError(f"action {name!r}: a Joint has no cooldown; put it on the mode that offers or joins")
        given = _listed(roles, "roles")
        if not 0 < len(given) <= MOST_ROLES or not all(isinstance(role, Role) for role in given):
            raise DefinitionError(f"action {name!r}: roles= takes a list of 1 to {MOST_ROLES} Roles")
        first, requires, effects = given[0], as_conditions(requires), as_effects(effects)
        self.own_roles = tuple(role.name for role in given if role.effects == first.effects)
        """Those that the NPC which offers may end up in, as its plan comes to the same in each."""
        super().__init__(
            name,
            params=params,
            requires=requires + (first.when if len(self.own_roles) == 1 else ()),
            effects=effects + first.effects,
            expects=expects,
            cost=cost,
            duration=duration,
            during=during,
            time_limit=time_limit,
            open_ended=open_ended,
            uninterruptible=uninterruptible,
            claims=claims,
        )
        self.starts_at_once = all(role.is_command and not role.after for role in given)
        self.most = sum(role.most for role in given)
        self.has_performers = any(role.performs for role in given)
        self._team_claims, self._claims = self._claims, ()  # a plan is to take none of them
        self.among, self.within, self.of = among, plain_number(within), of
        self.enough, self.spares, self.commitment = plain_number(enough), spares, plain_number(commitment)
        self.offer_ticks, self.gather_ticks = plain_number(offer_ticks), plain_number(gather_ticks)
        try:
            self.roles = {role.name: role._placed_in(self) for role in given}
            self._check_roles(given)
            self._check_options()
            self._common_effects = tuple([effect.rewritten(self._placed) for effect in effects])
            self._prices = {role.name: Action(role.name, params=self.params, cost=role.cost) for role in given}
            about = [*(condition for param in self.params for condition in membership(param)), *requires]
            self._of_targets = tuple(self._placed(condition) for condition in about if _is_same_for_all(condition))
            self._at_start = tuple([self._placed(need) for need in requires if not _is_same_for_all(need)])
            self.facts = by_name([*self.facts.values(), *self._declared_by_roles()])
        except DefinitionError as error:
            raise DefinitionError(f"action {name!r}: {error}") from None

    @property
    def has_rules(self) -> bool:
        """Always, as a mode must know its roles."""
        return True

    def __getitem__(self, role: str) -> JointRole:
        if role not in self.roles:
            raise DefinitionError(f"{self.name!r} has no role {role!r}. {suggest(role, self.roles)}")
        return JointRole(self, self.roles[role])

    def _check_roles(self, given: tuple[Role, ...]) -> None:
        if len(self.roles) < len(given):
            raise DefinitionError("two of its roles have the same name")
        if not any(role.least for role in given):
            raise DefinitionError("it needs nobody; give one of its roles a least of 1 or more")
        for role, other in [(each, name) for each in given for name in each.after]:
            if other not in self.roles:
                raise DefinitionError(f"{role.name!r} comes after {other!r}, which is not among its roles")
            if not self.roles[other].ends:
                raise DefinitionError(f"{role.name!r} comes after {other!r}, which never ends")
        try:
            TopologicalSorter({role.name: role.after for role in given}).prepare()
        except CycleError as error:
            raise DefinitionError(f"its roles wait for each other: {' before '.join(error.args[1])}") from None
        performed = [name for role in given for name in role.performs]
        if len(set(performed)) < len(performed):
            raise DefinitionError("two of its roles perform the same action; give each an action of its own")
        if performed and not (given[0].is_standing and given[0].least == given[0].most == 1):
            raise DefinitionError("a role performs steps, so the first role, with one holder, must have the plan")
        if any(role.performs and not role.least for role in given):
            raise DefinitionError("a role that performs steps needs a holder, so its least is 1 or more")

    def _check_options(self) -> None:
        among, within, of = self.among, self.within, self.of
        is_param = isinstance(among, Param) and among.name in self._positions
        if not (is_param or among is None or (isinstance(among, str) and among == "squad")):
            raise DefinitionError(f'among is "squad" or one of its parameters, not {among!r}')
        is_position = isinstance(of, Declared) and type(of._ref) is str and not of.declaration.shared
        is_radius = isinstance(within, int | float) and 0 < within < math.inf
        if not (is_position and is_radius) and (within is not None or of is not None):
            raise DefinitionError("within= is a distance above 0, and of= is the NPC's own fact with its position")
        for option in ("enough", "offer_ticks", "gather_ticks"):
            if (value := getattr(self, option)) is not None and (type(value) is not int or value < 1):
                raise DefinitionError(f"{option} is a whole number, 1 or more, not {value!r}")
        if (self.enough or 0) > (needed := sum(role.least for role in self.roles.values() if role.ends)):
            raise DefinitionError(f"enough is {self.enough}, but it needs only {needed} in roles that end")
        if not isinstance(self.commitment, int | float) or not 0 <= self.commitment < math.inf:
            raise DefinitionError(f"commitment is a number, 0 or more, not {self.commitment!r}")

    def _declared_by_roles(self) -> Iterable[Declaration]:
        if self.of is not None:
            yield self.of.declaration
        for role in self.roles.values():
            yield from declared_in(role.when + role.requires)
            yield from (found for effect in role.effects for found in effect.declarations())
            yield from self._prices[role.name].facts.values()

    def __repr__(self) -> str:
        return f"Joint({self.name!r})"


def qualifications(joint: Joint, role: Role) -> tuple[Condition, ...]:
    """What must hold for a candidate, and for a member until the team starts. It takes the joint action's arguments."""
    return (*role.when, *joint._of_targets, *joint._rules.during)


def needs_at_start(joint: Joint, args: tuple[Value, ...], own: Call | None = None) -> list[Condition]:
    """The rest of its `requires`, for a member that had offered the step `own`, if any.

    Those on the world and the clock bind all. The others bind one whose own step the team is going to do.
    """
    return [
        need
        for need in joint._at_start
        if (own is not None and (own[1] == args or not need.has_args)) or _is_of_the_world(need)
    ]


def handed_on_by(joint: Joint, role: Role) -> dict[str, Action]:
    """The steps of its plan that other roles perform. Only the first role has any."""
    others = joint.roles.values() if role is next(iter(joint.roles.values())) else ()
    return {name: action for other in others for name, action in other.performs.items()}


def takes(joint: Joint, args: tuple[Value, ...]) -> bool:
    return not joint.params or len(joint.params) == len(args)


def price_of(joint: Joint, role: Role) -> Action:
    """An action that costs what the role does."""
    return joint._prices[role.name]


def effects_for(joint: Joint, role: Role) -> tuple[Effect, ...]:
    return joint._common_effects + role.effects


def claims_for_team(joint: Joint, args: tuple[Value, ...]) -> list[StepClaim]:
    return [claim.of_step(args, 0) for claim in joint._team_claims]


def reaches_alike(joint: Joint) -> bool:
    """Whether the same NPCs could join, whatever its arguments and wherever it is offered."""
    is_choosy = any(need.has_args for role in joint.roles.values() for need in role.when)
    return not (is_choosy or joint.within or isinstance(joint.among, Param))


def named_in(joint: Joint, args: tuple[Value, ...]) -> tuple[Value, ...] | None:
    """The NPCs to whom alone it is offered, if a parameter names any."""
    if not isinstance(joint.among, Param):
        return None
    named = args[joint._positions[joint.among.name]]
    ids = named if type(named) is tuple else () if named is None else (named,)
    if not all(type(npc) in (int, str) for npc in ids):
        raise UsageError(f"{joint.name} is offered among {joint.among}, so that is an NPC's id or several: {named!r}")
    return ids


def joined_by(joins: Iterable[Joint | JointRole]) -> tuple[JointRole, ...]:
    found: list[JointRole] = []
    for item in (joins,) if isinstance(joins, JointRole) else _listed(joins, "joins"):
        if not isinstance(item, Joint | JointRole):
            raise DefinitionError(f'joins= takes Joints, or single roles such as carry["bearer"], not {item!r}')
        found += [item] if isinstance(item, JointRole) else [item[role] for role in item.roles]
    return tuple(dict.fromkeys(found))


def _is_same_for_all(condition: Condition) -> bool:
    """A thing that the team has claimed is free only for the member that holds the claim."""
    return is_of_things(condition) and not any(isinstance(ref, Free) for ref in condition.reads())


def _is_of_the_world(condition: Condition) -> bool:
    """A `Check` may read anything."""
    if any(isinstance(node, Check) for node in condition.walk()) or Free in map(type, condition.reads()):
        return False
    return all(d is CLOCK or d.table or (d.shared == "world" and not d.places) for d in condition.declarations())


def _as_bounds(needs: Any) -> tuple[int, int]:
    bounds = tuple(map(plain_number, needs if isinstance(needs, tuple | list) else (needs, needs)))
    if len(bounds) != 2 or any(type(bound) is not int for bound in bounds) or bounds[0] < 0 or bounds[1] < 1:
        raise DefinitionError(f"needs is a whole number above 0, or the least and the most, not {needs!r}")
    if bounds[0] > bounds[1]:
        raise DefinitionError(f"its least of {bounds[0]} is above its most of {bounds[1]}")
    return bounds[0], bounds[1]


def _listed(items: Any, what: str) -> tuple[Any, ...]:
    is_list = isinstance(items, Iterable) and not isinstance(items, str)
    return in_given_order(items, f"{what}=") if is_list else (items,)
