"""`Runtime`: the object that a game calls once a frame."""

from collections.abc import Iterator, Mapping
from functools import partial
from types import MappingProxyType
from typing import Any

from msgspec.structs import replace
from trio.lowlevel import enable_ki_protection

from retinue.journal.log import Decision, decisions_in
from retinue.journal.pictures import pack
from retinue.machines.machine import Machine, chart_of
from retinue.model.commands import Command, Outcome
from retinue.model.errors import UsageError
from retinue.model.frames import Frame, Shape
from retinue.runtime.counters import Counters
from retinue.runtime.faults import Faults
from retinue.runtime.loops.kinds import PlainLoop, TrioLoop
from retinue.runtime.npc import Npc
from retinue.runtime.performers import Coroutine, Performers, TreeFactory
from retinue.runtime.roster import Roster
from retinue.runtime.sensors import Sensors
from retinue.runtime.sharing import Sharing, checked_squad
from retinue.runtime.ticker import Ticker
from retinue.state.inputs import Pictured


class BaseRuntime:
    """All but `tick`, which is awaited in some loops and called in others. Made by `open_runtime`."""

    def __init__(
        self, ticker: Ticker, loop: TrioLoop, performers: Performers, faults: Faults, game_state: bytes | None
    ) -> None:
        self.game_state = game_state
        """What the game stored with the journal's last tick, or in the save; None in a new game."""
        self._ticker, self._loop, self._performers, self._faults = ticker, loop, performers, faults
        self._crowd, self._intake = ticker.crowd, ticker.intake
        self._sensors, self._sharing = Sensors(faults), Sharing(ticker.intake)
        self._roster = Roster(ticker.intake, self._sensors, performers, ticker.statics)
        self._undelivered: list[Command] | None = None
        self._backdrop: list[Shape] | None = None

    @property
    def now(self) -> int:
        """The last tick that was committed."""
        return self._crowd.tick

    @property
    def seed(self) -> int:
        return self._crowd.seed

    @property
    def plans(self) -> int:
        """How many plans have been adopted since the game began."""
        return self._crowd.plans

    @property
    def npcs(self) -> Mapping[str, Npc]:
        return MappingProxyType(self._roster.npcs)

    @property
    def dormant(self) -> tuple[str, ...]:
        """The stored NPCs that have not been spawned again."""
        return tuple(self._roster.dormant)

    @property
    def counters(self) -> Counters:
        return self._ticker.dispatcher.read_counters()

    @property
    def decided(self) -> list[Decision]:
        """The decisions of the last tick."""
        return list(decisions_in(self._ticker.batches))

    def decisions(self, npc: str | None = None) -> Iterator[Decision]:
        """The decisions that the journal holds, in order."""
        self._intake.check_open()
        return decisions_in(self._ticker.writer.reader().batches(), npc)

    def spawn(
        self,
        npc: str,
        machine: Machine,
        /,
        facts: Mapping[Any, object] | None = None,
        squad: str | None = None,
        **named: object,
    ) -> Npc:
        """Add an NPC with these initial facts. A stored NPC of that id wakes instead, as it was."""
        if not isinstance(machine, Machine):
            raise UsageError(f"spawn takes a Machine, as in Machine(Mode(...)), not {machine!r}")
        self._ticker.dispatcher.admit(chart_of(machine))
        handle = self._roster.spawn(npc, machine, {**(facts or {}), **named}, checked_squad(squad or ""))
        self._sharing.learn(chart_of(machine))
        return handle

    def remove(self, npc: str) -> None:
        """Remove an NPC, awake or dormant."""
        self._roster.remove(npc)

    def register(self, data: object) -> str:
        """Store large static data once. A fact that holds the returned name reads as the data itself.

        The data is kept for as long as a fact names it, or the game holds the object that this returns.
        """
        return self._ticker.statics.register(data)

    def report(self, command: Command | str, outcome: Outcome, reason: str = "") -> None:
        """Say how a command ended. A cancelled one needs a report too, once its clean-up is over."""
        self._intake.report(command, outcome, reason)

    def share(self, facts: Mapping[Any, object] | None = None, /, squad: str | None = None, **named: object) -> None:
        """Set facts of the world or, with `squad`, of that squad. Only the NPCs that watch them wake."""
        self._sharing.share({**(facts or {}), **named}, squad)

    def broadcast(self, event: str, data: object = None, *, squad: str | None = None) -> None:
        """Send an event to every NPC, or to those of one squad."""
        for npc in list(self._roster.npcs.values()):
            if squad in (None, npc.squad):
                npc.send(event, data)

    def perform(self, action: str, coroutine: Coroutine | None = None, *, tree: TreeFactory | None = None) -> None:
        """Have the runtime carry out an action, with `await coroutine(command)` or by ticking `tree(command)`."""
        self._performers.register(action, coroutine, tree)

    async def wait(self, ticks: int = 1) -> None:
        """For an action's coroutine: sleep in game time."""
        await self._performers.wait(ticks)

    def record_frame(self, frame: Frame) -> None:
        """Store a picture of the world with the next tick, for the inspector's map."""
        if not isinstance(frame, Frame):
            raise UsageError(f"record_frame takes a Frame, not a {type(frame).__name__}")
        backdrop = None if frame.backdrop == self._backdrop else pack(frame.backdrop)
        self._intake.feed(Pictured(pack(replace(frame, backdrop=[])), backdrop))
        self._backdrop = frame.backdrop

    def save(self, game_state: bytes | None = None) -> bytes:
        """Everything that is needed to go on from here, for `open_runtime(save=...)`."""
        return self._ticker.save(game_state).to_bytes()

    async def _tick(self, game_state: bytes | None) -> None:
        """Awaited in the loop that runs the game's coroutines."""
        if self._undelivered is None:
            if self._ticker.starts_a_new_tick:
                self._sensors.run(self.now + 1)
            await self._loop.in_trio(partial(self._decide, game_state))
        await self._performers.run()
        self._faults.raise_if_strict()

    async def _decide(self, game_state: bytes | None) -> None:
        await self._ticker.decide(game_state)
        self._undelivered = self._performers.take(self._ticker.deliver())

    def _hand_over(self) -> list[Command]:
        """Last of all, so that a tick that is interrupted keeps its commands for the next call."""
        commands, self._undelivered = self._undelivered, None
        return commands or []


class Runtime(BaseRuntime):
    @enable_ki_protection
    async def tick(self, game_state: bytes | None = None) -> list[Command]:
        """Let the NPCs with news decide, and return their orders. `game_state` is committed with the decisions."""
        self._intake.check_open()
        await self._tick(game_state)
        return self._hand_over()


class SyncRuntime(BaseRuntime):
    _loop: PlainLoop

    def tick(self, game_state: bytes | None = None) -> list[Command]:
        """As `Runtime.tick`, for a loop with no `await`."""
        self._intake.check_open()
        self._loop.run(partial(self._tick, game_state))
        return self._hand_over()
