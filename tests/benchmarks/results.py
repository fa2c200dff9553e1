"""A measurement beside its target."""

from typing import NamedTuple


class Row(NamedTuple):
    work: str
    result: str
    target: str
    detail: str
    met: bool


def at_least(work, value, target, unit, detail=""):
    return Row(work, _shown(value, unit), f"≥ {target:g}", detail, value >= target)


def at_most(work, value, target, unit, detail=""):
    return Row(work, _shown(value, unit), f"≤ {target:g}", detail, value <= target)


def under(work, value, target, unit, detail=""):
    return Row(work, _shown(value, unit), f"< {target:g}", detail, value < target)


def _shown(value, unit):
    return f"{value:.{0 if abs(value) >= 20 else 1 if abs(value) >= 2 else 2}f} {unit}"
