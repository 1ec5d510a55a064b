"""Reads the GeoJSON files that the settings name, and refuses those that are bad or overlap."""

from typing import Any

from processors.policy.policy import Plan, plan_of
from processors.rules import Rules
from processors.schema.territories import Outline


def read_plan(rules: Rules) -> Plan:
    cities = {
        f"city {name}": Outline(city.boundary, city.where)
        for name, city in rules.cities.items()
        if city.boundary
    }
    zones = {f"zone {name}": Outline(zone.boundary, zone.where) for name, zone in rules.zones.items()}
    holding_areas = {
        f"the holding area of zone {name}": (
            Outline(zone.holding_area, zone.holding_area_where)
            if zone.holding_area
            else zones[f"zone {name}"]
        )
        for name, zone in rules.zones.items()
    }
    fare_areas = {
        f"fare area {name}": Outline(area.boundary, area.where) for name, area in rules.fare_areas.items()
    }
    if not (cities or zones or fare_areas):
        return plan_of(rules)
    # It imports Shapely, which takes memory that a stage with no boundary need not spend.
    from topology.settings import outlines

    shapes = outlines.read_all(cities | zones | holding_areas | fare_areas)

    def shapes_of(owners: dict[str, Outline]) -> dict[str, Any]:
        return {owner: shapes[outline.key] for owner, outline in owners.items()}

    has_lots = any(zone.holding_area for zone in rules.zones.values())
    for owners in (cities, zones, holding_areas if has_lots else {}):
        outlines.refuse_overlaps(shapes_of(owners))
    circles = {
        name: (city.centre, city.radius_km * 1000) for name, city in rules.cities.items() if city.centre
    }
    outlines.refuse_overlaps_with_circles(shapes_of(cities), circles)
    return plan_of(rules, {key: outlines.to_rings(shape) for key, shape in shapes.items()})
