"""A computer faction in a strategy game of your own. The game has the rules; `plan_turn` gives a turn's orders.

The duchy raises soldiers, brings its heroes to the front, and takes two free towns.
"""

from retinue.agents.strategy import City, Constants, Context, Hero, Task, plan_turn

TASKS = {
    "levy": Task("levy", "soldiers", ("leadership",), gold=20, dev=30, atk=30, defend=30),
    "farm": Task("farm", "food", ("politics",), gold=0, dev=20, atk=20, defend=20),
}
cities = {
    "Keep": City("Keep", "Duchy", ("Ford",), gold=3000, food=1000, soldiers=1000),
    "Ford": City("Ford", "Duchy", ("Keep", "Mill"), food=1000, soldiers=600),
    "Mill": City("Mill", None, ("Ford", "Port"), soldiers=1500),
    "Port": City("Port", None, ("Mill",), soldiers=1800),
}
heroes = {
    "Aldis": Hero("Aldis", "Keep", strength=90, leadership=85),
    "Brand": Hero("Brand", "Keep", strength=80, leadership=75),
    "Corin": Hero("Corin", "Keep", leadership=50, politics=80, charm=80),
    "Dagny": Hero("Dagny", "Keep", leadership=30, politics=90, charm=70),
    "Edric": Hero("Edric", "Ford", leadership=60, politics=85, charm=70),
}


def add(city, stock, amount):
    cities[city] = cities[city]._replace(**{stock: getattr(cities[city], stock) + amount})


def post(hero, city):
    heroes[hero] = heroes[hero]._replace(city=city)


def fight(war):
    """Each side loses half of the smaller one's number. The larger holds the town."""
    defenders = cities[war.target].soldiers
    losses = min(war.soldiers, defenders) // 2
    add(war.source, "food", -war.food)
    if war.soldiers <= defenders:
        add(war.source, "soldiers", -losses)
        add(war.target, "soldiers", -losses)
        return f"{war.soldiers} soldiers are beaten back from {war.target}"
    add(war.source, "soldiers", -war.soldiers)
    cities[war.target] = cities[war.target]._replace(owner="Duchy", soldiers=war.soldiers - losses)
    for hero, _ in war.armies:
        post(hero, war.target)
    return f"{war.soldiers} soldiers take {war.target}"


if __name__ == "__main__":
    constants = Constants(target_first_odds=110, own_city_first_odds=110)  # in this game, only the larger army wins
    for turn in range(1, 31):
        orders = plan_turn(Context("Duchy", cities.values(), heroes.values()), list(TASKS.values()), constants)
        for move in orders.moves:
            post(move.hero, move.target)
            print(f"turn {turn}: {move.hero} rides to {move.target}")
        for job in orders.jobs:
            add("Keep", "gold", -job.gold)
            add(job.city, TASKS[job.task].output, int(4 * job.match))
        for war in orders.wars:
            print(f"turn {turn}: {fight(war)}")
        if all(city.owner == "Duchy" for city in cities.values()):
            print("the duchy rules all four towns")
            break
