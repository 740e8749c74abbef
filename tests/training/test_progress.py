"""What `progress=True` shows."""

import io
import sys

import pytest

import tfbridge

from support import column, sgd, unit_model

BATCHES = [(column(1), column(3))] * 2


@pytest.fixture(params=[False, True], ids=["lines", "terminal"])
def shown(request, monkeypatch):
    """Trains, and gives the lines that are left on the screen."""

    class Stream(io.StringIO):
        def isatty(self):
            return request.param

    def run(*calls):
        monkeypatch.setattr(sys, "stderr", Stream())
        with tfbridge.LoopSession(unit_model(), "mse", sgd(0.25)) as loop:
            for options in calls:
                list(loop.train(progress=True, **options))
        lines = [line.split("\r")[-1] for line in sys.stderr.getvalue().split("\n")]
        return [line for line in lines if line.startswith("epoch")]

    return run


def test_each_epoch_leaves_its_results(shown):
    options = {"batches": BATCHES, "epochs": 2, "validation_data": [(column(1), column(2))]}
    first, second = [line for line in shown(options) if "val_loss" in line]
    assert first.startswith("epoch 1/2  batch 2/2")
    assert "loss 2.5  val_loss 0.25" in first
    assert second.startswith("epoch 2/2  batch 2/2")
    assert "loss 0.15625  val_loss 0.76562" in second


def test_a_later_call_counts_on_and_a_generator_gets_its_length(shown):
    lines = shown({"batches": BATCHES}, {"batches": lambda: iter(BATCHES), "epochs": 2})
    assert lines[-1].startswith("epoch 3/3  batch 2/2")


def test_a_run_that_ends_inside_an_epoch_shows_its_last_batch(shown):
    last = shown({"batches": BATCHES * 2, "until_step": 2})[-1]
    assert "2/4" in last
    assert "loss 1" in last
