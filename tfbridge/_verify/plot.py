"""A picture of both loss curves and their gap."""

from __future__ import annotations

import importlib
import io
import os
from typing import Any, Sequence

from tfbridge._base.archive import replacing
from tfbridge._base.installation import command_to_add
from tfbridge._verify.measurements import LossPair
from tfbridge._verify.verdict import Verdict
from tfbridge.errors import ComparisonError

_SMALLEST_GAP, _LARGEST_GAP = 1e-9, 10.0


def new_figure(path: str) -> Any:
    """Made before the script runs, so that a missing package or a wrong suffix costs no run."""
    try:
        figure = importlib.import_module("matplotlib.figure").Figure((8, 5.5), 110)
    except ImportError:
        command = command_to_add("matplotlib")
        raise ComparisonError(f"--plot needs matplotlib. Run: {command}") from None
    importlib.import_module("matplotlib.backends.backend_agg").FigureCanvasAgg(figure)
    if _format(path) not in figure.canvas.get_supported_filetypes():
        raise ComparisonError(f"--plot cannot write {path}. End its name in .png, .svg or .pdf.")
    return figure


def _format(path: str) -> str:
    return os.path.splitext(path)[1][1:].lower() or "png"


def draw(figure: Any, path: str, verdict: Verdict, losses: Sequence[LossPair]) -> None:
    """`losses` are those of a run that was left to itself after the start."""
    curves, gaps = figure.subplots(2, sharex=True)
    series: dict[str, list[LossPair]] = {}
    for loss in losses:
        series.setdefault(loss.label, []).append(loss)
    for index, (label, rows) in enumerate(series.items()):
        steps, _, olds, news, distances = zip(*rows)
        name, color = label.replace("$", r"\$").lstrip("_"), f"C{index}"
        recorded = f"{name}, recorded on {verdict.recorded_on}"
        curves.plot(steps, olds, color=color, alpha=0.35, linewidth=4, label=recorded)
        curves.plot(
            steps, news, color=color, linewidth=1, label=f"{name}, on {verdict.verified_on}"
        )
        shown = [min(max(gap, _SMALLEST_GAP), _LARGEST_GAP) for gap in distances]
        gaps.semilogy(steps, shown, color=color, label=f"{name}, running freely")
    gaps.axhline(verdict.rtol, color="gray", linestyle="--", label="tolerance")
    for axes, label in ((curves, "loss"), (gaps, "relative gap")):
        if verdict.first_step is not None and verdict.first_step <= verdict.steps:
            axes.axvline(verdict.first_step, color="C3", linestyle=":")
        axes.set_ylabel(label)
        axes.grid(alpha=0.3)
        axes.legend(fontsize="small")
    gaps.set_xlabel("step")
    differs = f"Differs from step {verdict.first_step}: {verdict.cause}"
    curves.set_title(f"Same over {verdict.steps} steps" if verdict.same else differs)
    figure.tight_layout()
    picture = io.BytesIO()
    figure.savefig(picture, format=_format(path))
    with replacing(path) as file:
        file.write(picture.getvalue())
