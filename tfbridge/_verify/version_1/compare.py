"""Measures the gap between a recording and a run that followed it, step by step."""

from __future__ import annotations

import dataclasses
import itertools
from typing import NamedTuple, Sequence

import numpy as np

from tfbridge._base.types import Array
from tfbridge._run.watching.observer import LabelledLoss
from tfbridge._verify.version_1.trace import RecordedStep, Recording

# A variable's gap is relative to its norm, or to this many times the way that it has moved, if
# that is less: small updates can be wrong long before the values show it.
_MOVEMENT_WEIGHT = 100.0
_LEAST_SHARE_OF_NORM = 0.01  # Below this, float32's own rounding would count.
_ROUNDING = 1e-6
_NOISE_MARGIN = 10


class Point(NamedTuple):
    """A moment at which both runs had made the same number of updates."""

    step: int  # In the recording, counted from 1.
    recorded: Sequence[RecordedStep]  # Each side's steps since the point before.
    found: Sequence[RecordedStep]
    loss_gaps: list[float]
    variable_gaps: list[float]
    # How much of each variable's last update differs, or NaN if it did not move.
    update_gaps: list[float]

    def gap(self) -> float:
        return max(*self.loss_gaps, *self.variable_gaps)


def _ratio(distance: Array, scale: Array) -> Array:
    """Infinite where either side is not a number."""
    with np.errstate(all="ignore"):
        ratio = np.where(distance == 0, 0.0, np.divide(distance, scale))
    return np.where(np.isnan(ratio), np.inf, ratio)


def _common_ends(recorded: Recording, found: Recording) -> list[tuple[int, int]]:
    """After how many steps of each side the number of updates is the same."""
    ends = [
        {n: i + 1 for i, n in enumerate(itertools.accumulate(len(s.losses) for s in side.steps))}
        for side in (recorded, found)
    ]
    return [(0, 0), *((step, ends[1][n]) for n, step in ends[0].items() if n in ends[1])]


def losses_of(steps: Sequence[RecordedStep]) -> list[LabelledLoss]:
    return [loss for step in steps for loss in step.losses]


def _loss_gaps(recorded: Recording, found: Recording) -> list[float]:
    """Relative to the loss, or to its median where it passes near zero."""
    sizes: dict[str, list[float]] = {}
    for label, value in losses_of(recorded.steps):
        if value is not None and np.isfinite(value):
            sizes.setdefault(label, []).append(abs(value))
    medians = {label: float(np.median(values)) for label, values in sizes.items()}
    return [
        0.0
        if old is None or new is None
        else float(_ratio(abs(old - new), max(abs(old), abs(new), medians.get(label, 0.0))))
        for (label, old), (_, new) in zip(losses_of(recorded.steps), losses_of(found.steps))
    ]


def _variable_gaps(old: Array, new: Array, last_distance: float | None) -> tuple[Array, Array]:
    """The gaps of the values and of the updates, from two histories of summaries."""

    def lengths(rows: Array) -> Array:
        return np.sqrt(np.square(rows[:, 1:]).sum(1))

    norm = np.maximum.accumulate(np.fmax(old[:, 0], new[:, 0]))
    moved = np.maximum.accumulate(np.fmax(lengths(old - old[0]), lengths(new - new[0])))
    scale = np.clip(_MOVEMENT_WEIGHT * moved, _LEAST_SHARE_OF_NORM * norm, norm)
    distances = lengths(old - new)
    if last_distance is not None:
        distances[-1] = last_distance
    steps = np.diff(old, axis=0), np.diff(new, axis=0)
    size = np.fmax(*map(lengths, steps))
    updates = np.where(size > _ROUNDING * norm[1:], lengths(steps[0] - steps[1]) / size, np.nan)
    return _ratio(distances, scale)[1:], updates


def measure(recorded: Recording, found: Recording) -> list[Point]:
    """The lists of each point are in the order of `found.variables`."""
    ends = _common_ends(recorded, found)
    old_rows, new_rows = map(list, zip(*ends))
    ended_together = ends[-1] == (len(recorded.steps), len(found.steps))
    values, updates = [], []
    with np.errstate(all="ignore"):
        for new in found.variables:
            old = recorded.variables[new.partner or 0]
            exact = np.linalg.norm(old.final.ravel().astype(float) - new.final.ravel())
            histories = old.history(len(recorded.steps)), new.history(len(found.steps))
            value, update = _variable_gaps(
                histories[0][old_rows],
                histories[1][new_rows],
                float(exact) if ended_together else None,
            )
            values.append(value.tolist())
            updates.append(update.tolist())
    loss_gaps = iter(_loss_gaps(recorded, found))
    points = []
    for index, ((old_start, new_start), (old_end, new_end)) in enumerate(zip(ends, ends[1:])):
        steps = recorded.steps[old_start:old_end], found.steps[new_start:new_end]
        own = list(itertools.islice(loss_gaps, len(losses_of(steps[0]))))
        columns = ([row[index] for row in rows] for rows in (values, updates))
        points.append(Point(old_end, *steps, own, *columns))
    return points


def without_noise(
    points: Sequence[Point], found: Recording, twin: Recording, rtol: float
) -> tuple[list[Point], list[int], int | None]:
    """Excuse each variable's gap as far as rounding alone opens one.

    It also gives those that were excused, and the step at which rounding alone parts the losses.

    `twin` is `found` run again from weights one ULP away. Adam makes whole steps out of a
    gradient that is only rounding, such as that of a bias before BatchNorm.
    """
    if [v.partner for v in twin.variables] != [v.partner for v in found.variables]:
        return list(points), [], None
    own = [dataclasses.replace(v, partner=index) for index, v in enumerate(twin.variables)]
    twins = measure(found, dataclasses.replace(twin, variables=own))
    by_updates = dict(zip(_updates_so_far(twins), twins))
    noise, excused, results = np.zeros(len(own)), set(), []
    for point, updates in zip(points, _updates_so_far(points)):
        if updates in by_updates:
            gaps = np.array(by_updates[updates].variable_gaps)
            noise = np.maximum(noise, np.where(np.isfinite(gaps), gaps, 0))
        values = np.array(point.variable_gaps)
        is_noise = (noise > rtol / 3) & (values <= _NOISE_MARGIN * noise)
        excused.update(np.flatnonzero(is_noise & (values > rtol)).tolist())
        results.append(
            point._replace(
                variable_gaps=np.where(is_noise, 0, values).tolist(),
                update_gaps=np.where(is_noise, np.nan, point.update_gaps).tolist(),
            )
        )
    parted = next((point.step for point in twins if max(point.loss_gaps) > rtol), None)
    return results, sorted(excused), parted


def _updates_so_far(points: Sequence[Point]) -> list[int]:
    return list(itertools.accumulate(len(point.loss_gaps) for point in points))
