"""A part of the benchmark of planted faults. A fault's case also shows its port's other links."""

import sys
from pathlib import Path

import pytest

from tfbridge.testing import verify

sys.path.insert(0, str(Path(__file__).parents[2] / "benchmarks"))
from planted.cases import CASES, STEPS

CHOSEN = """
    mlp/tensorflow_draws_weights gan/keras_noise
    text/vectors_not_loaded conv/pixels_one_level_off gan/latent_seed_fixed text/state_detached
    mlp/no_weight_decay pipeline/integer_never_updated mlp/wrong_decay_factor
    conv/evaluates_without_averages
"""


@pytest.mark.parametrize("name", CHOSEN.split())
def test_a_planted_case_gets_its_link_and_no_other(recorded, name):
    (case,) = (case for case in CASES if case.name == name)
    verdict = verify(recorded(case.original, steps=STEPS), case.script, [case.variant])
    assert {finding.link for finding in verdict.findings} == set(case.links), verdict
