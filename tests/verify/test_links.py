"""The comparison of each link, on arrays whose right answer is known."""

import numpy as np
import pytest

from tfbridge._verify import arrays
from tfbridge._verify.links.data import StepInputs, pair_inputs
from tfbridge._verify.links.gradients import compare_gradient
from tfbridge._verify.links.order import Batches
from tfbridge._verify.links.start import compare_start
from tfbridge._verify.links.update import measure
from tfbridge._verify.probes.inputs import Arguments, Input
from tfbridge._verify.probes.rates import survey
from tfbridge._verify.trace import RecordedGradient, Trace, TraceFile, TraceWriter

RTOL = 1e-4


@pytest.fixture
def generator():
    return np.random.RandomState(0)


@pytest.mark.parametrize("size", [1, 3, 8, 30, 1000])
def test_two_draws_from_one_distribution_are_the_same_start(generator, size):
    for draw in (generator.randn, generator.rand):
        for _ in range(200):
            assert compare_start(draw(size), True, draw(size), True, RTOL) is None


def test_another_scale_or_shape_of_distribution_is_another_start(generator):
    old = generator.randn(20000)
    for new in (1.1 * generator.randn(20000), generator.uniform(-(3**0.5), 3**0.5, 20000)):
        assert compare_start(old, True, new, True, RTOL).kind == "drawn"


def test_loaded_values_are_compared_in_their_places(generator):
    table = generator.randn(50, 4)
    assert compare_start(table, False, table * (1 + 1e-6), False, RTOL) is None
    assert compare_start(table, False, table[::-1], False, RTOL).kind == "loaded"


def test_a_decay_shows_in_an_update_and_its_last_bits_do_not(generator):
    weights = generator.randn(1000).astype("float32")
    move = 1e-3 * 1000**0.5
    assert measure(weights, np.nextafter(weights, np.float32(9)), move, move).gap() == 0
    decayed = weights * np.float32(1 - 1e-5)
    assert measure(weights, decayed, move, move).gap() == pytest.approx(1e-2, rel=0.1)


def test_inputs_pair_by_value_through_another_form(generator):
    images, labels = generator.rand(6, 2, 2), np.array([0, 2, 1, 1, 0, 2])
    own = [Input("b", labels), Input("a", images.reshape(6, 4))]
    pairs = pair_inputs([("x", images), ("y", np.eye(3)[labels])], own, RTOL)
    assert [(pair.name, pair.own.name, pair.gap) for pair in pairs] == [
        ("x", "a", 0),
        ("y", "b", 0),
    ]


def test_other_samples_pair_by_their_range_and_not_by_their_dtype():
    recorded = [("weights", np.array([3.0, 1, 1])), ("labels", np.array([0.0, 1, 1]))]
    own = [Input("y", np.array([1, 0, 0])), Input("w", np.array([1.0, 3, 3]))]
    pairs = pair_inputs(recorded, own, RTOL, {"weights": (1, 3), "labels": (0, 1)})
    assert [(pair.name, pair.own.name) for pair in pairs] == [("weights", "w"), ("labels", "y")]


def test_a_dicts_inputs_come_in_the_order_of_its_keys_and_go_back_to_their_own():
    arguments = Arguments({"x": {"user": np.array([1]), "item": np.array([2])}})
    assert [each.name for each in arguments.inputs] == ["x['item']", "x['user']"]
    arguments.inputs[0].replacement = np.array([9])
    assert arguments.replaced() == [{"user": [1], "item": [9]}]


@pytest.mark.parametrize("replays", [False, True])
def test_other_samples_are_replaced_only_in_a_replay(generator, replays):
    recorded, own = generator.randn(4, 3), Input("x", generator.randn(4, 3))
    inputs = StepInputs([("x", recorded)], replays, RTOL)
    inputs.offer([own])
    assert np.array_equal(own.replacement, recorded) == replays
    assert len(inputs.left_different()) == (not replays)


def sparse(values, rows, recorded_values, recorded_rows):
    stored = {"values": np.array(recorded_values, float), "rows": np.array(recorded_rows)}
    entry = RecordedGradient(0, "values", "rows", 1.0)
    return compare_gradient([entry], stored.get, np.array(values, float), np.array(rows), (5, 1))


def test_a_sparse_gradient_is_compared_and_replayed_by_the_sums_of_its_rows():
    assert sparse([[1], [2], [3]], [4, 0, 4], [[2], [4]], [0, 4]).gap == 0
    found = sparse([[1], [2], [3]], [4, 0, 4], [[2], [8]], [0, 4])
    assert found.gap == pytest.approx(4 / 68**0.5)
    assert found.replacement.tolist() == [[5], [2], [3]]


def test_a_small_row_that_is_left_out_is_a_whole_gap():
    assert sparse([[100], [0]], [0, 1], [[100], [1]], [0, 1]).gap == 1


def test_a_gradient_that_is_only_rounding_is_measured_by_the_others():
    entry = RecordedGradient(0, "values", None, global_norm=2.0)
    found = compare_gradient([entry], lambda _: np.array([1e-8]), np.array([-1e-8]), None, (1,))
    assert found.gap == pytest.approx(2e-8 / (0.05 * 2))


def test_a_survey_finds_the_very_update_at_which_a_rate_jumps():
    rates = survey(lambda number: 0.1 if number < 32001 else 0.01 if number < 48017 else 0.001)
    assert [rates[n] for n in (32000, 32001, 48016, 48017)] == [0.1, 0.01, 0.01, 0.001]
    assert len(survey(lambda number: 0.99999**number)) < 300


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda x, y: (x, y), None),
        (lambda x, y: (x * 255, y), "another distribution"),
        (lambda x, y: (x - x.max(), y), "another distribution"),
        (lambda x, y: (x, y[::-1]), "shuffled together"),
    ],
)
@pytest.mark.parametrize("are_ids", [False, True])
def test_shuffled_batches_are_compared_as_a_whole(generator, change, words, are_ids):
    x = generator.randint(1, 99, (40, 2)) if are_ids else generator.rand(40, 6)
    y, batches = generator.randint(9, size=40), Batches()
    for step in range(1, 21):
        old, new = generator.choice(40, 8, False), generator.choice(40, 8, False)
        own = [Input(*each) for each in zip("xy", change(x[new], y[new]))]
        batches.add(step, pair_inputs([("x", x[old]), ("y", y[old])], own, RTOL))
    details = [finding.detail for finding in batches.findings()]
    assert [words in detail for detail in details] == ([True] if words else [])


def test_a_trace_keeps_bytes_whole_and_equal_arrays_once(tmp_path):
    path, text = str(tmp_path / "trace"), np.array([b"a\0\0", b""], object)
    writer = TraceWriter(path, "trace")
    name = writer.put(text)
    assert writer.put(np.ones(9)) == writer.put(np.ones(9)) != writer.put(np.ones((3, 3)))
    writer.finish(Trace([], 0))
    with TraceFile(path) as file:
        assert file.get(name).tolist() == [b"a\0\0", b""]


def test_a_nan_is_infinitely_far_from_a_number_and_equal_to_a_nan():
    assert arrays.distance(np.array([np.nan, 1]), np.array([np.nan, 4])) == 3
    assert arrays.distance(np.array([np.nan]), np.array([1.0])) == np.inf
