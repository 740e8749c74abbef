"""What `restore` says that it did."""

from __future__ import annotations

from typing import NamedTuple


class RestoreReport(NamedTuple):
    """What `loop.restore` set, and what it left. Print it for a line about each value.

    Attributes:
        path: The path that `restore` was given; for a folder that `train` wrote, the file taken.
        steps: The number of training steps in the checkpoint, from which the loop now counts on.
        paired: For each value of the loop that was set, its key and the name of the file's entry
            that it came from. The two differ for a file of TensorFlow or Keras, and with `names=`.
        left: A line for each thing that was not restored, with the reason. With `partial=True`,
            these include what only the file or only the loop has.

    Example:
        >>> import os, tempfile
        >>> with tempfile.TemporaryDirectory() as folder, LoopSession() as loop:
        ...     loop.track(scale=loop.variable(2.0))
        ...     loop.save(os.path.join(folder, "run.ckpt"))
        ...     report = loop.restore(os.path.join(folder, "run.ckpt"))
        >>> report.steps, report.paired, report.left
        (0, {'scale': 'scale'}, [])
    """

    path: str
    steps: int
    paired: dict[str, str]
    left: list[str]

    def __str__(self) -> str:
        lines = [f"Restored {len(self.paired)} values from {self.path}, at step {self.steps}."]
        for key, source in self.paired.items():
            lines.append(f"  {key}" if key == source else f"  {key} <- {source}")
        if self.left:
            lines.extend(["Left as it was:", *(f"  {line}" for line in self.left)])
        return "\n".join(lines)
