"""Scripts that only predict, draw twice or do not repeat themselves, and a recording's limits."""

import os
import re
from pathlib import Path

import pytest

from tfbridge._verify.trace import TraceFile
from tfbridge.errors import ComparisonError, FileError
from tfbridge.testing import record, verify

from support import run_python

SCRIPTS = Path(__file__).parent / "scripts"
DIGITS = Path(__file__).parents[1] / "scripts/digits_old.py"


def test_a_frozen_graph_in_batches_is_compared_with_a_keras_model(recorded):
    script = SCRIPTS / "predicting.py"
    trace = recorded(script, "frozen")
    verdict = verify(trace, script, ["tanh"], namespace="native")
    assert (verdict.same, verdict.steps, verdict.evaluations) == (True, 0, 4)
    verdict = verify(trace, script, ["relu"], namespace="native")
    assert [(finding.link, finding.name) for finding in verdict.findings] == [("evaluation", "y")]


def test_what_the_original_does_not_repeat_is_replayed(recorded, tmp_path):
    script, first = SCRIPTS / "unrepeatable.py", tmp_path / "first"
    trace = recorded(script, first)
    verdict = verify(trace, script, [tmp_path / "second"])
    assert verdict
    assert "threads fill its queues. The recorded ones were replayed" in str(verdict)
    assert "reads and writes global_step" in str(verdict)
    graph = (first / "graph.pbtxt").read_text()
    assert "RandomUniform" in graph
    assert "PyFunc" not in graph
    with pytest.raises(ComparisonError, match=r"resumed from a checkpoint .* after step 6"):
        verify(trace, script, [first])


def test_a_large_embedding_costs_less_than_twice_its_size(on_1_15, tmp_path):
    script, trace = SCRIPTS / "embedding.py", tmp_path / "trace"
    plain, recording = (
        int(re.search(r"peak (\d+)", on_1_15(*words, script))[1])
        for words in ((), ("-m", "tfbridge", "record", "-o", trace))
    )
    assert recording - plain < 2 * 128
    assert 128 < trace.stat().st_size / 2**20 < 130
    assert verify(trace, script).steps == 3


def test_a_recording_ends_at_its_size_limit(on_1_15, tmp_path):
    trace = tmp_path / "trace"
    said = on_1_15(
        "-m", "tfbridge", "record", "-o", trace, "--steps=200", "--max-megabytes=1", DIGITS
    )
    assert "raise --max-megabytes" in said
    assert 0.8 < trace.stat().st_size / 2**20 <= 1


def test_a_full_disk_leaves_the_earlier_trace(tmp_path):
    """The limit on a file's size fails a write as a full disk does."""
    script, trace = tmp_path / "limited.py", tmp_path / "trace"
    limit = "import resource\nresource.setrlimit(resource.RLIMIT_FSIZE, (50000, 50000))\n"
    script.write_text(limit + DIGITS.read_text())
    earlier = (DIGITS.parents[1] / "samples/digits-2.trace").read_bytes()
    trace.write_bytes(earlier)
    with pytest.raises(FileError, match=r"Cannot write the trace .* lower --steps"):
        record(trace, script)
    assert trace.read_bytes() == earlier
    assert sorted(path.name for path in tmp_path.iterdir()) == ["limited.py", "trace"]


def test_with_a_gpu_driver_ops_are_deterministic_and_need_no_seed(tmp_path, monkeypatch):
    """The driver's tool is only looked for. TensorFlow runs on the CPU."""
    (tmp_path / "nvidia-smi").touch(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    script, trace = tmp_path / "train.py", tmp_path / "trace"
    script.write_text(
        "import tensorflow as tf\n"
        "from tensorflow.python.framework import config\n"
        "assert config.is_op_determinism_enabled()\n"
        "assert not config.tensor_float_32_execution_enabled()\n"
        "w = tf.Variable(tf.random.normal([2]))\n"
        "with tf.GradientTape() as tape:\n"
        "    loss = tf.reduce_sum(w * w)\n"
        "w.assign_sub(0.1 * tape.gradient(loss, w))\n"
    )
    done = run_python("-m", "tfbridge", "record", "-o", trace, script)
    assert "Recorded 1 step" in done.stdout, done.stderr
    with TraceFile(str(trace)) as file:
        assert file.trace().environment["device"] == "CPU"


def test_a_term_between_two_draws_and_a_softmax_after_the_model_are_compared(recorded):
    script = SCRIPTS / "two_passes.py"
    trace = recorded(script, "graph")
    verdict = verify(trace, script, namespace="native")
    assert (verdict.same, verdict.evaluations) == (True, 1), verdict
    assert "the learning rate up to update 1,000,000" in verdict.compared
    verdict = verify(trace, script, ["repels"], namespace="native")
    assert [(f.link, f.step) for f in verdict.findings] == [("forward", 3), ("evaluation", 4)]
