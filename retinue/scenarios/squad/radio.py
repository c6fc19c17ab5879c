"""What is done for the squad as a whole: sightings are passed on, and one soldier at a time is sent round the flank."""

from retinue.scenarios.squad.world import LULL, WOUNDED, Sighting, Site

REPORT_EVERY, FLANK_AFTER = 10, 45


def pass_on_sightings(site: Site) -> None:
    foe, last = site.intruder, site.sighting
    spotter = next((name for name, one in site.soldiers.items() if site.sees_intruder(one.at)), None)
    if spotter is None:
        return
    if last is None or site.tick - last.tick >= LULL or (last.leaving and not foe.leaving):
        site.tell(f"{spotter} spots the intruder in the {foe.room}")
    if last is None or site.tick - last.tick >= REPORT_EVERY or (last.room, last.leaving) != (foe.room, foe.leaving):
        site.sighting, site.sighted = Sighting(foe.at, foe.room, foe.leaving, site.tick), True
    threat = None if foe.leaving else site.threat if foe.way else foe.at
    cleared = site.cleared if foe.leaving and foe.room not in site.cleared else []
    if foe.leaving and last is not None and last.room != foe.room:
        cleared = [last.room]
    if (threat, cleared) != (site.threat, site.cleared):
        site.threat, site.cleared, site.rearranged = threat, cleared, True


def send_flanker(site: Site) -> None:
    """Once someone is in cover to keep the intruder's head down, and nobody is on his flank yet."""
    fighting = site.threat is not None and site.sighting is not None and site.tick - site.sighting.tick < LULL
    if site.flanker is not None and not (fighting and site.flanker in site.soldiers):
        site.dismissed += [site.flanker] * (site.flanker in site.soldiers)
        site.flanker = None
    posts = {name: one.post for name, one in site.soldiers.items() if one.post and site.is_cover(one.post)}
    if site.flanker or not fighting or not posts or any(map(site.outflanks, posts.values())):
        site.next_flank = site.tick + FLANK_AFTER
    elif site.tick >= site.next_flank:
        fit = [name for name, one in site.soldiers.items() if one.health > WOUNDED and posts.keys() - {name}]
        if fit:
            site.flanker = max(fit, key=lambda name: site.soldiers[name].health)
            site.ordered.append(site.flanker)
            site.tell(f"{site.flanker} is ordered to flank")
