"""A comparison's outcomes as a table and as a picture: the mean over the seeds, and their spread."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np

from hexhail.tools.roads.comparing import Outcome
from hexhail.tools.roads.policies import BASELINE, POLICIES, UNTUNED

_COLOURS = dict(
    zip(
        POLICIES,
        ("#555555", "#999999", "#0072b2", "#009e73", "#e69f00", "#56b4e9", "#d55e00", "#cc79a7", "#7b3294"),
        strict=True,
    )
)


class _Measure(NamedTuple):
    title: str
    field: str
    shape: str


_MEASURES = (
    _Measure("matched", "match_rate", "{:.1%}"),
    _Measure("mean wait", "mean_wait_s", "{:.0f} s"),
    _Measure("p90 wait", "p90_wait_s", "{:.0f} s"),
    _Measure("unserved", "unserved", "{:,.0f}"),
    _Measure("empty km a ride", "empty_km", "{:.2f}"),
    _Measure("km a ride", "ride_km", "{:.2f}"),
    _Measure("detour", "detour_s", "{:.0f} s"),
    _Measure("on time", "on_time_rate", "{:.1%}"),
)


def _by_fleet_and_policy(outcomes: Sequence[Outcome]) -> dict[tuple[int, str], list[Outcome]]:
    groups = defaultdict(list)
    for outcome in outcomes:
        groups[outcome.run.cars, outcome.run.policy].append(outcome)
    return groups


def _cell(values: Sequence[float], shape: str) -> str:
    if np.isnan(values).all():
        return ""
    spread = shape.format(np.std(values, ddof=1)).lstrip("+").removesuffix(" s") if len(values) > 1 else ""
    return shape.format(fmean(values)) + (spread and f" ±{spread.rstrip('%')}")


def table(outcomes: Sequence[Outcome]) -> Iterator[str]:
    """After a ± is the standard deviation. A change is against that baseline's run with the same seed."""
    wait_s, groups = {each.run: each.mean_wait_s for each in outcomes}, _by_fleet_and_policy(outcomes)
    baselines = [name for name in (BASELINE, UNTUNED) if any(run.policy == name for run in wait_s)]
    titles = [*(measure.title for measure in _MEASURES), *(f"wait against {name}" for name in baselines)]
    rows = [["cars", "policy", *titles]]
    for (cars, policy), runs in groups.items():
        cells = [_cell([getattr(each, field) for each in runs], shape) for _, field, shape in _MEASURES]
        for baseline in baselines:
            changes = [each.mean_wait_s / wait_s[each.run._replace(policy=baseline)] - 1 for each in runs]
            cells.append("" if policy in (baseline, UNTUNED) else _cell(changes, "{:+.1%}"))
        rows.append([f"{cars:,}", POLICIES[policy].title, *cells])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for cars_cell, title, *cells in rows:
        figures = (cell.rjust(width) for cell, width in zip(cells, widths[2:], strict=True))
        yield "  ".join([cars_cell.rjust(7), title.ljust(widths[1]), *figures]).rstrip()


def plot(outcomes: Sequence[Outcome], file: Path) -> None:
    from matplotlib.figure import Figure

    groups = _by_fleet_and_policy(outcomes)
    fleets, policies = ([*dict.fromkeys(column)] for column in zip(*groups, strict=True))
    shown = [each for each in _MEASURES if each.field in ("match_rate", "mean_wait_s", "empty_km")]
    figure = Figure(figsize=(11, 0.8 + 0.32 * len(groups) + 0.5 * len(fleets)), layout="constrained")
    rows = figure.subplots(len(fleets), len(shown), sharex="col", sharey=True, squeeze=False)
    titles = [POLICIES[policy].title for policy in policies]
    for cars, row in zip(fleets, rows, strict=True):
        for axes, (title, field, shape) in zip(row, shown, strict=True):
            values = np.array([[getattr(each, field) for each in groups[cars, name]] for name in policies])
            means = values.mean(axis=1)
            reach = np.abs([means - values.min(axis=1), values.max(axis=1) - means])
            bars = axes.barh(titles, means, xerr=reach, color=[_COLOURS[name] for name in policies])
            axes.bar_label(bars, fmt=shape, fontsize=9, padding=3)
            axes.set(title=f"{cars:,} cars: {title}", xticks=[], ylim=(len(policies) - 0.5, -0.5))
            axes.margins(x=0.2)
            axes.spines[["top", "bottom", "right"]].set_visible(False)
    figure.savefig(file, dpi=110)
