"""Game characters that plan."""

from retinue.journal.files import back_up
from retinue.journal.log import Decision, Description, describe, read_log
from retinue.journal.writer import Journal
from retinue.machines.hooks import Context, Hook, Output
from retinue.machines.machine import Machine
from retinue.machines.modes import Mode
from retinue.machines.transitions import CHOOSE, DONE, GAVE_UP, LOST, After, Every, On, Transition, When
from retinue.model.actions import Action, Rules
from retinue.model.claims import Claim
from retinue.model.commands import Command, Event, Outcome
from retinue.model.conditions import Check, Condition, ConditionLike
from retinue.model.declarations import Declaration
from retinue.model.effects import Effect, predict
from retinue.model.errors import AlreadyLoaded, DefinitionError, JournalError, NpcError, RetinueError, UsageError
from retinue.model.facts import Fact
from retinue.model.params import Param
from retinue.model.resources import Resource
from retinue.model.rows import Rows, Thing
from retinue.model.steps import Step
from retinue.model.terms import Term, distance, maximum, minimum
from retinue.model.things import Matches, Pick, Things
from retinue.model.tunables import Tunable
from retinue.model.view import Facts
from retinue.runtime.counters import Counters
from retinue.runtime.ledger import Ledger
from retinue.runtime.npc import Npc
from retinue.runtime.opening import open_runtime
from retinue.runtime.replay import Difference, Replayed, replay
from retinue.runtime.runtime import Runtime, SyncRuntime
from retinue.state.entries.base import Entry
from retinue.state.mind import Phase
from retinue.state.settings import Settings

__all__ = [
    "CHOOSE",
    "DONE",
    "GAVE_UP",
    "LOST",
    "Action",
    "After",
    "AlreadyLoaded",
    "Check",
    "Claim",
    "Command",
    "Condition",
    "ConditionLike",
    "Context",
    "Counters",
    "Decision",
    "Declaration",
    "DefinitionError",
    "Description",
    "Difference",
    "Effect",
    "Entry",
    "Event",
    "Every",
    "Fact",
    "Facts",
    "Hook",
    "Journal",
    "JournalError",
    "Ledger",
    "Machine",
    "Matches",
    "Mode",
    "Npc",
    "NpcError",
    "On",
    "Outcome",
    "Output",
    "Param",
    "Phase",
    "Pick",
    "Replayed",
    "Resource",
    "RetinueError",
    "Rows",
    "Rules",
    "Runtime",
    "Settings",
    "Step",
    "SyncRuntime",
    "Term",
    "Thing",
    "Things",
    "Transition",
    "Tunable",
    "UsageError",
    "When",
    "back_up",
    "describe",
    "distance",
    "maximum",
    "minimum",
    "open_runtime",
    "predict",
    "read_log",
    "replay",
]
