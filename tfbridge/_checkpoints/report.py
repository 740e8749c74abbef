"""What `restore` says that it did."""

from __future__ import annotations

from typing import NamedTuple


class RestoreReport(NamedTuple):
    """`paired` gives, for each key of the loop that was set, the entry that it came from."""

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
