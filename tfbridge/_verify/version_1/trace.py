"""A recording of format 1, and its file: see docs/internals/file-formats.md."""

from __future__ import annotations

import dataclasses
from typing import Any, Iterator, Mapping, NamedTuple

import numpy as np

from tfbridge._base.archive import Archive, Format, write_archive
from tfbridge._base.types import Array
from tfbridge._run.watching.observer import LabelledLoss
from tfbridge._verify.trace import OpSeed, for_json
from tfbridge._verify.version_1.digests import BUCKETS, Digest, summarize

FORMAT = Format("trace", 1, "Make one with `tfbridge record -o TRACE SCRIPT`.")


class RecordedStep(NamedTuple):
    losses: list[LabelledLoss]
    batch: list[Digest]
    random_ops: list[str]


@dataclasses.dataclass
class RecordedVariable:
    name: str
    since: int  # How many updates had been made when it was first seen.
    initial: Array
    final: Array
    # One row after each step, from its first on.
    summaries: list[Array] = dataclasses.field(default_factory=list)
    # In a run that follows a trace: the index of its counterpart there.
    partner: int | None = None

    def history(self, steps: int) -> Array:
        """Its summary before the first step, and after each."""
        start = [summarize(self.initial)] * (steps + 1 - len(self.summaries))
        return np.array([*start, *self.summaries])


@dataclasses.dataclass
class Recording:
    script: list[str]
    seed: int
    environment: dict[str, str] = dataclasses.field(default_factory=dict)
    op_seeds: list[OpSeed] = dataclasses.field(default_factory=list)
    differences: list[str] = dataclasses.field(default_factory=list)
    variables: list[RecordedVariable] = dataclasses.field(default_factory=list)
    steps: list[RecordedStep] = dataclasses.field(default_factory=list)

    def count_updates(self) -> int:
        """A step that runs two optimizers makes two."""
        return sum(len(step.losses) for step in self.steps)

    def nudge(self) -> None:
        """Move each initial weight by one ULP."""
        random = np.random.RandomState(0)
        for variable in self.variables:
            start = variable.initial
            way = (start * random.choice([0, 2], start.shape)).astype(start.dtype)
            variable.initial = np.asarray(np.nextafter(start, way))

    def save(self, path: str) -> None:
        manifest = {
            "script": self.script,
            "environment": self.environment,
            "seed": self.seed,
            "op_seeds": self.op_seeds,
            "differences": self.differences,
            "variables": [
                {"name": v.name, "since": v.since, "partner": v.partner} for v in self.variables
            ],
            "steps": [
                {
                    "losses": [[label, for_json(value)] for label, value in step.losses],
                    "batch": step.batch,
                    "random_ops": step.random_ops,
                }
                for step in self.steps
            ],
        }
        write_archive(path, FORMAT, manifest, self._arrays())

    def _arrays(self) -> Iterator[tuple[str, Array]]:
        for index, variable in enumerate(self.variables):
            yield f"initial/{index}", variable.initial
            yield f"final/{index}", variable.final
            yield f"summaries/{index}", np.reshape(variable.summaries, (-1, BUCKETS + 1))


def load_trace(path: str) -> Recording:
    with Archive(path, FORMAT) as archive, archive.checked():
        manifest = archive.manifest
        steps = [_step(entry) for entry in manifest["steps"]]
        if not steps or not all(step.losses for step in steps):
            raise ValueError("it has no steps")
        return Recording(
            script=list(map(str, manifest["script"])),
            seed=int(manifest["seed"]),
            environment={str(key): str(value) for key, value in manifest["environment"].items()},
            op_seeds=[OpSeed(str(k), int(a), int(b)) for k, a, b in manifest["op_seeds"]],
            differences=list(map(str, manifest["differences"])),
            variables=[
                _variable(archive, index, entry, len(steps))
                for index, entry in enumerate(manifest["variables"])
            ],
            steps=steps,
        )


def _step(entry: Mapping[str, Any]) -> RecordedStep:
    return RecordedStep(
        [LabelledLoss(str(label), None if v is None else float(v)) for label, v in entry["losses"]],
        [Digest(int(n), str(sha), list(map(float, summary))) for n, sha, summary in entry["batch"]],
        list(map(str, entry["random_ops"])),
    )


def _variable(
    archive: Archive, index: int, entry: Mapping[str, Any], steps: int
) -> RecordedVariable:
    initial, final, summaries = arrays = [
        archive.read(f"{part}/{index}") for part in ("initial", "final", "summaries")
    ]
    fits = summaries.shape[1:] == (BUCKETS + 1,) and len(summaries) <= steps
    if initial.shape != final.shape or not fits or any(a.dtype.kind != "f" for a in arrays):
        raise ValueError(f"the arrays of {entry['name']} do not fit together")
    partner = None if entry["partner"] is None else int(entry["partner"])
    name, since = str(entry["name"]), int(entry["since"])
    return RecordedVariable(name, since, initial, final, list(summaries), partner)
