"""A campaign of cities, heroes, sieges and conquest.

With `--npcs N` it is an even start for N factions, in place of the four realms.
"""

import math
from collections import Counter
from collections.abc import Iterable

import msgspec

from retinue import Command, Machine, Runtime, UsageError
from retinue.agents.strategy import StrategyPlanner, WarPlan, board_facts, build_faction, realm_data
from retinue.agents.strategy.brain import PHASES
from retinue.datafiles import Source
from retinue.scenarios import Dot, Ending, Frame, Label, Line, Scenario, Shape, Verdict
from retinue.scenarios.scenario import ending_of
from retinue.scenarios.strategy.campaign import Campaign, CampaignState
from retinue.scenarios.strategy.campaign_file import even_campaign, load_campaign

_PHASE_OF = {"move_hero": "execution", "work": "execution", "march": "battle"}
_NEUTRAL = "#8b8f98"


class Strategy(Scenario):
    default_npcs = 0
    default_ticks = 10_000_000
    narrated_npcs = 20
    narrates_decisions = False
    takes_file = True

    def __init__(self, seed: int, npcs: int, source: Source | None = None) -> None:
        if npcs and source:
            raise UsageError("a campaign's file lists its factions, so leave --npcs out")
        built_in = even_campaign(npcs, seed) if npcs else Source.shipped(__package__, "four_realms.toml")
        setup = load_campaign(source or built_in)
        super().__init__(seed, len(setup.colours))
        self.campaign = Campaign(setup, CampaignState(dict(setup.cities), dict(setup.heroes)), self.story.append)
        self._machine = build_faction(StrategyPlanner(setup.constants))
        self._endings: list[Ending] = []
        self._marches: list[Command] = []

    def machine_for(self, npc: str) -> Machine:
        return self._machine

    def cast(self, ai: Runtime) -> None:
        setup, holdings = self.campaign.setup, self.campaign.holdings()
        for faction in setup.colours:
            if faction in holdings:
                ai.spawn(faction, self.machine_for(faction), faction=faction)
        ai.share(realm=ai.register(realm_data(setup.cities.values(), setup.heroes.values(), setup.tasks.values())))

    def sense(self, ai: Runtime) -> None:
        state, holdings = self.campaign.state, self.campaign.holdings()
        for fallen in [faction for faction in ai.npcs if faction not in holdings]:
            ai.remove(fallen)
        ai.share(board_facts(state.phase, state.cities.values(), state.heroes.values(), state.jobs, state.fought))

    def obey(self, command: Command) -> None:
        campaign, state, faction = self.campaign, self.campaign.state, command.npc
        if command.cancel:
            if state.waiting.get(faction) == command.id:
                del state.waiting[faction]
            self._endings.append(ending_of(command.id, cancelled=True))
        elif command.name not in _PHASE_OF:
            state.waiting[faction] = command.id
        elif state.phase != _PHASE_OF[command.name]:
            self._settle(command, f"this is the {state.phase} phase")
        elif command.name == "march":
            self._marches.append(command)
        else:
            self._settle(command, getattr(campaign, command.name)(faction, *command.args))

    def _settle(self, command: Command, refusal: str | None) -> None:
        self._endings.append(ending_of(command.id, refusal))

    def step(self) -> Iterable[Ending]:
        """Armies that set out together arrive in an order drawn by lot. A phase ends when all are waiting for that."""
        campaign, state = self.campaign, self.campaign.state
        for march in sorted(self._marches, key=lambda march: self.chance(state.turn, march.npc)):
            luck = self.chance(state.turn, march.args[:2])
            self._settle(march, campaign.march(march.npc, WarPlan(*march.args), luck))
        self._marches.clear()
        endings, self._endings = self._endings, []
        if state.phase == "none" or all(faction in state.waiting for faction in campaign.holdings()):
            endings += [ending_of(command) for command in state.waiting.values()]
            state.waiting, state.phase = {}, PHASES[(PHASES.index(state.phase) + 1) % len(PHASES)]
            state.turn += state.phase == "planning"
            if state.phase == "none":
                campaign.end_turn()
        return endings

    @property
    def over(self) -> bool:
        return self.campaign.state.result is not None

    def verdict(self) -> Verdict:
        state = self.campaign.state
        return Verdict(state.ended or "limit", state.winner if state.ended == "victory" else None)

    def frame(self, ai: Runtime) -> Frame:
        """A city's size shows its soldiers, and the number on it its heroes."""
        setup, state = self.campaign.setup, self.campaign.state
        xs, ys = zip(*setup.places.values(), strict=True)
        left, top = min(xs), min(ys)
        width, height = max(xs) - left, max(ys) - top
        unit = max(width, height, 1) / math.sqrt(len(xs)) / 3.7
        at = {name: (x - left + 1.5 * unit, y - top + unit) for name, (x, y) in setup.places.items()}
        shapes: list[Shape] = [
            Line(at[name], at[other], "#3c4048")
            for name, city in state.cities.items()
            for other in city.roads
            if name < other
        ]
        for faction, wars in state.fought.items():
            shapes += [Line(at[source], at[target], setup.colours[faction]) for source, target in wars]
        heroes = Counter(hero.city for hero in state.heroes.values())
        for name, city in state.cities.items():
            (x, y), radius = at[name], unit * (0.24 + 0.25 * math.sqrt(min(city.soldiers / 3000, 1.5)))
            shapes += [
                Dot(x, y, radius, setup.colours.get(city.owner or "", _NEUTRAL), city.owner),
                Label(x, y, str(heroes[name] or ""), 0.38 * unit, "#15171a"),
                Label(x, y + radius + 0.26 * unit, f"{name}  {city.soldiers:,}", 0.36 * unit),
            ]
        holdings = self.campaign.holdings()
        legend = {f"{faction} {count}": setup.colours[faction] for faction, count in holdings.most_common(6)}
        caption = f"turn {state.turn}: {state.result or state.phase}"
        return Frame(width + 3 * unit, height + 2.3 * unit, shapes, caption, legend)

    def dump(self) -> bytes:
        return msgspec.msgpack.encode(self.campaign.state)

    def load(self, world: bytes) -> None:
        self.campaign.state = msgspec.msgpack.decode(world, type=CampaignState)
