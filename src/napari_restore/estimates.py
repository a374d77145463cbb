"""A recipe's estimates, summed up for people."""

from collections.abc import Iterable
from typing import Any

_MOST_CHANNELS_LISTED = 6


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
        + " | ".join(_spread(entry[name] for entry in group if name in entry) for group in groups)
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
