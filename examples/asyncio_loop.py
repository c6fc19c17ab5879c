"""In an asyncio program, with actions written as coroutines."""

import asyncio

from retinue import Action, Fact, Machine, Mode, open_runtime
from retinue.planners import Goap

has_soup, fed = Fact("has_soup", False), Fact("fed", False)
kitchen = Goap(
    [
        Action("order", effects=[has_soup.set(True)]),
        Action("eat", requires=[has_soup], effects=[fed.set(True)]),
    ]
)
diner = Machine(Mode("lunch", goal=[fed], planner=kitchen))


async def main():
    async def order(command):
        await asyncio.sleep(0.1)  # any asyncio call: a request to a server, say
        ai.npcs[command.npc].observe(has_soup=True)

    async def eat(command):
        await ai.wait(10)  # game time, which stops when the game does
        ai.npcs[command.npc].observe(fed=True)

    async with open_runtime() as ai:
        ai.perform("order", order)
        ai.perform("eat", eat)
        ada = ai.spawn("ada", diner)
        while not ada.facts["fed"]:
            await ai.tick()
            await asyncio.sleep(1 / 60)
        print(f"ada has eaten by tick {ai.now}")


asyncio.run(main())
