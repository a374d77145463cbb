"""A recipe's estimates, summed up for people."""

from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import Any

_MOST_CHANNELS_LISTED = 6
_MOST_LISTED = 12


def estimated(step: dict[str, Any], name: str) -> list[Any]:
    """Return an estimate for each image of a recipe step that has it."""
    return [entry[name] for entry in step["estimates"] if name in entry]


def by_channel(step: dict[str, Any]) -> list[list[dict[str, Any]]]:
    """Return the estimates of a recipe step for each channel, or all together if there are many."""
    channels: dict[int, list[dict[str, Any]]] = {}
    axis = step["looped_axes"].find("C")
    for entry in step["estimates"]:
        channels.setdefault(entry["position"][axis] if axis >= 0 else 0, []).append(entry)
    return (
        list(channels.values()) if len(channels) <= _MOST_CHANNELS_LISTED else [step["estimates"]]
    )


def account(recipe: dict[str, Any], rows: Sequence[dict[str, Any]] = ()) -> list[str]:
    """Return what a run found: its diagnosis, its estimates, and the planes that it marks."""
    lines = [*recipe.get("diagnosis", ())]
    for step in recipe["steps"]:
        if assumed := step.get("assumed_axes"):
            lines.append(f"axes: taken as {assumed}")
        lines += describe(step)
    if len(rows) == 1 and not rows[0].keys() & recipe["steps"][-1]["estimates"][0].keys():
        return lines + describe({"looped_axes": "", "estimates": [_measures(rows[0])]})
    for name in rows[0] if len(rows) > 1 else ():
        if isinstance(rows[0][name], bool):
            places = [place(row) for row in rows if row[name]]
            more = f" and {len(places) - _MOST_LISTED} more" * (len(places) > _MOST_LISTED)
            listed = "; ".join(places[:_MOST_LISTED]) or "none"
            lines.append(f"{name.replace('_', ' ')}: {listed}{more}")
    return lines


def position(row: dict[str, Any]) -> dict[str, int]:
    """Return the columns of a table's row that place it along the axes."""
    return dict(takewhile(lambda column: column[0][0].isupper(), row.items()))


def place(row: dict[str, Any]) -> str:
    """Return a row's position in words."""
    return ", ".join(f"{letter} {index}" for letter, index in position(row).items())


def _measures(row: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in row.items() if isinstance(value, float)}


def describe(step: dict[str, Any]) -> list[str]:
    """Return a line for each estimate of a recipe step: by channel, and as a range over planes."""
    groups = by_channel(step)
    names = dict.fromkeys(
        name
        for entry in step["estimates"]
        for name, value in entry.items()
        if isinstance(value, str | int | float)
    )
    return [
        f"{name.replace('_', ' ')}: "
        + " | ".join(
            _spread(entry[name] for entry in group if entry.get(name) is not None)
            for group in groups
        )
        for name in names
    ]


def _spread(values: Iterable[Any]) -> str:
    distinct = sorted(set(values))
    if distinct and isinstance(distinct[0], bool):
        return "in some planes" if len(distinct) > 1 else "yes" if distinct[0] else "no"
    if not distinct or isinstance(distinct[0], str):
        return ", ".join(distinct) or "none"
    return " to ".join(
        dict.fromkeys(f"{float(f'{value:.3g}'):g}" for value in (distinct[0], distinct[-1]))
    )
