"""The modes in which an NPC plays its roles. A chart puts them inside each mode that offers or joins a joint action.

They are ordinary modes, so getting ready and playing a role need no planning, running or failing of their own. Owned
facts, which only a team's entries write, say which of them is active and hold the joint action's arguments.
"""

import copy
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from retinue.machines.hooks import Context
from retinue.machines.modes import Mode
from retinue.model.actions import Action, ActionStep, action_behind, open_rules
from retinue.model.conditions import as_conditions
from retinue.model.errors import DefinitionError
from retinue.model.expr import joined, negated
from retinue.model.facts import Fact
from retinue.model.joints import Joint, JointRole, effects_for, handed_on_by
from retinue.model.params import Param
from retinue.model.steps import Step
from retinue.planners.goap import Goap
from retinue.planners.htn import Htn, Later


def role_fact(path: str) -> str:
    """It has the name of the role that the mode holds, or ""."""
    return f"{path}:role"


def cue_fact(path: str) -> str:
    """None until the member is to act. Then it has its step, or True in a standing role, and False once it is done."""
    return f"{path}:cue"


def argument_fact(path: str, param: Param) -> str:
    return f"{path}.{param.name}"


def role_name(joint: str, role: str) -> str:
    """Also that of the mode in which it is played."""
    return f"{joint}.{role}"


def gathering_name(joint: str, role: str) -> str:
    return f"{joint}.{role}.gather"


def roles_open_to(mode: Mode) -> dict[str, JointRole]:
    """By name: those that it joins, or else those in which it may end up by offering."""
    offered = (joint[role] for joint in joints_among(mode.actions.values()) for role in joint.own_roles)
    return {role_name(part.joint.name, part.role.name): part for part in mode.joins or offered}


def joints_among(actions: Iterable[Action]) -> list[Joint]:
    return [action for action in actions if isinstance(action, Joint)]


def only_with_a_role(mode: Mode, path: str) -> Mode:
    """A mode that joins is eligible only while the NPC has a role through it."""
    mode = copy.copy(mode)
    mode.when = as_conditions([Fact(role_fact(path), "", owned=True) != "", *mode.when])
    return mode


def modes_for(mode: Mode, path: str, part: JointRole) -> Iterator[Mode]:
    """One in which to play the role and, if there is any way to, one in which to get ready."""
    joint, role = part
    name, cue = role_name(joint.name, role.name), Fact(cue_fact(path), None, owned=True)
    holds = Fact(role_fact(path), "", owned=True) == name
    arguments = {param.name: Fact(argument_fact(path, param), None, owned=True) for param in joint.params}
    args = [fact._expr for fact in arguments.values()]
    solo = _solo_among(mode.actions.values())
    planner = role.planner or mode.role_planner or mode.planner
    options: dict[str, Any] = {"budget": mode.budget, "reconsider": mode.reconsider}

    if role.is_post:
        held = part.held
        yield Mode(name, when=[holds, cue], on_enter=lambda _: held.set(True), on_exit=lambda _: held.set(False))
    elif role.is_standing:
        yield Mode(name, when=[holds, cue], **options, **_work_of(part, arguments, solo, planner))
    else:
        actions = role.performs.values() or [_command_of(part, args)]
        yield Mode(name, when=[holds, cue], do=_Cued(cue.name), actions=actions, reconsider=False)
    if role.requires and (gatherer := _planner_for_goals(planner, solo)):
        goal = [condition.given(args) for condition in role.requires]
        when = [holds, cue == None, negated(joined(True, goal))]  # noqa: E711
        yield Mode(gathering_name(joint.name, role.name), when=when, goal=goal, planner=gatherer, **options)


def facts_for(path: str, parts: Collection[JointRole]) -> list[Fact]:
    """A command's arguments, and whether a post is held, may stand in no condition that would declare them."""
    names = [argument_fact(path, param) for part in parts for param in part.joint.params]
    return [*(Fact(name, None, owned=True) for name in names), *(part.held for part in parts if part.role.is_post)]


class _Cued:
    def __init__(self, fact: str) -> None:
        self._fact = fact

    def __call__(self, context: Context) -> Step:
        return Step(*context.facts[self._fact])


def _command_of(part: JointRole, args: list[Any]) -> Action:
    """It checks the member's own sensed effects. The team checks the shared ones, and writes the owned ones."""
    joint, role = part
    rules, declared = open_rules(joint, joint.params), joint.facts
    own = [e for e in effects_for(joint, role) if not (declared[e.fact].owned or declared[e.fact].shared)]
    action = Action(
        role.command or joint.name,
        effects=[effect.given(args) for effect in own],
        during=[condition.given(args) for condition in rules.during],
        time_limit=rules.time_limit,
        open_ended=rules.open_ended,
        uninterruptible=joint.uninterruptible,
    )
    action._kinds = joint._kinds
    return action


def _work_of(part: JointRole, arguments: dict[str, Fact], solo: list[Action], planner: Any) -> dict[str, Any]:
    joint, role = part

    def bound(item: Any) -> Any:
        """With facts in place of the joint action's parameters."""
        if isinstance(item, Param):
            return arguments.get(item.name, item)
        if isinstance(item, Step):
            step = replace(item, args=bound(item.args))
            return step.of(action) if isinstance(step, ActionStep) and (action := action_behind(item)) else step
        if isinstance(item, Later):
            return Later(bound(item.task))
        return tuple(map(bound, item)) if type(item) in (tuple, list) else item

    performed = list(handed_on_by(joint, role).values())
    if role.do is not None:
        work = {"do": bound(role.do), "actions": [*solo, *performed]}
    elif planner is None:
        raise DefinitionError(f"the role {role.name!r} of {joint.name!r} has a goal or tasks, but no planner=")
    else:
        planner = _without_joints(planner) if type(planner) is Goap else planner
        work = {"tasks": bound(role.tasks), "planner": planner, "actions": performed}
    jobs = [item for item in role.goal if isinstance(item, Action)]
    args = [fact._expr for fact in arguments.values()]
    goal = [joint._placed(c).given(args) for c in as_conditions([c for c in role.goal if not isinstance(c, Action)])]
    return work | {"goal": [*goal, *jobs], "loop": role.loop and not goal}


def _planner_for_goals(planner: Any, solo: list[Action]) -> Any:
    """An HTN has methods only for the goals that its author foresaw, so GOAP plans with its actions instead."""
    if type(planner) is Goap:
        return _without_joints(planner)
    if planner is not None and not isinstance(planner, Htn):
        return planner
    actions = _solo_among((*solo, *getattr(planner, "actions", ())))
    return Goap(dict.fromkeys(actions)) if any(action.writes for action in actions) else None


def _without_joints(planner: Goap) -> Goap:
    """A member cannot offer."""
    if not joints_among(planner.actions):
        return planner
    solo = _solo_among(planner.actions)
    facts: Any = planner.facts
    return Goap(solo, facts=facts, weight=planner.weight, optimal=planner.optimal, satisficing=planner.satisficing)


def _solo_among(actions: Iterable[Action]) -> list[Action]:
    return [action for action in actions if not isinstance(action, Joint)]
