"""Every number of the strategist, as one table. Ratios are percentages, so that their edges are exact."""

from retinue.datafiles import Count, Positive, Table


class Constants(Table, frozen=True, kw_only=True):
    """The strategist's thresholds and weights. Ratios are percentages."""

    role_score: Count = 150
    role_margin: Count = 130
    frontline_heroes: Count = 3
    rear_heroes: Count = 1

    expand_gold: Count = 1500
    expand_food: Count = 1500
    expand_soldiers: Count = 3000
    soldiers_per_hero: Positive = 1000
    target_first_odds: Count = 70
    own_city_first_odds: Count = 80
    own_city_first_floor: Count = 0
    max_attacks: Count = 2
    threat_soldiers: Count = 500

    alert_gold: Count = 500
    alert_food: Count = 500
    alert_wall: Count = 150
    alert_soldiers: Count = 500
    alert_happiness: Count = 50
    need_weight: Count = 30
    cap_gold: Count = 20_000
    cap_food: Count = 20_000
    cap_wall: Count = 400
    cap_soldiers: Count = 3000
    cap_happiness: Count = 100

    plain_match: Count = 50
    priority_weight: Count = 50
    heroes_per_task: Positive = 3
    good_match: Count = 70

    stand_in_heroes: Count = 3
    least_army: Positive = 500
    soldiers_per_food: Positive = 2
