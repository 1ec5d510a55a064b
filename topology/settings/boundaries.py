"""Reads the GeoJSON files that cities and zones name, and refuses those that are bad or overlap."""

from processors.policy.policy import Plan, plan_of
from processors.rules import Rules


def read_plan(rules: Rules) -> Plan:
    cities = {f"city {name}": city.boundary for name, city in rules.cities.items() if city.boundary}
    zones = {f"zone {name}": zone.boundary for name, zone in rules.zones.items()}
    holding_areas = {
        f"the holding area of zone {name}": zone.holding_area or zone.boundary
        for name, zone in rules.zones.items()
    }
    if not (cities or zones):
        return plan_of(rules)
    # It imports Shapely, which takes memory that a stage with no boundary need not spend.
    from topology.settings import outlines

    shapes = outlines.read_all(cities | zones | holding_areas)
    has_lots = any(zone.holding_area for zone in rules.zones.values())
    for files in (cities, zones, holding_areas if has_lots else {}):
        outlines.refuse_overlaps({owner: shapes[file] for owner, file in files.items()})
    circles = {
        name: (city.centre, city.radius_km * 1000) for name, city in rules.cities.items() if city.centre
    }
    outlines.refuse_overlaps_with_circles({owner: shapes[file] for owner, file in cities.items()}, circles)
    return plan_of(rules, {file: outlines.to_rings(shape) for file, shape in shapes.items()})
