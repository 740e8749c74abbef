"""Draws the speed-ups that speed.py has written.

python benchmarks/chart.py PICTURE FIGURES.json ...
"""

import json
import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

WAYS = ["train_on_batch", "loop.run", "train_step", "jit=True", "jit=True, steps_per_call=32"]


def draw(axes, figures):
    workloads = figures["workloads"]
    ways = [way for way in WAYS if any(way in rows for rows in workloads.values())]
    height = 0.8 / len(ways)
    for index, way in enumerate(ways):
        found = [
            (i, rows[way]["speed_up"]) for i, rows in enumerate(workloads.values()) if way in rows
        ]
        places, quartiles = np.array([i for i, _ in found]), np.array([q for _, q in found])
        low, median, high = quartiles.T
        axes.barh(
            places + (index + 0.5) * height - 0.4,
            median - 1,
            height,
            left=1,
            xerr=[median - low, high - median],
            color=f"C{WAYS.index(way)}",
            label=way,
        )
    axes.set(xscale="log", title=f"TensorFlow {figures['tensorflow']}", xlim=(0.25, 60))
    axes.set_xticks([0.5, 1, 2, 5, 10, 20, 50], ["0.5", "1", "2", "5", "10", "20", "50"])
    axes.set_yticks(range(len(workloads)), list(workloads))
    axes.set_xlabel("speed-up over the hand-written step")
    axes.axvline(1, color="black", linewidth=1)
    axes.invert_yaxis()


if __name__ == "__main__":
    picture, *files = sys.argv[1:]
    figure = Figure((5.5 * len(files), 4.5), 100, layout="tight")
    for axes, file in zip(figure.subplots(1, len(files), squeeze=False)[0], files):
        draw(axes, json.loads(Path(file).read_text()))
    figure.axes[0].legend(*axes.get_legend_handles_labels(), loc="center right", fontsize="small")
    figure.savefig(picture)
