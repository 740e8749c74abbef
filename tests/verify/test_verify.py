"""Traces as files, and the pairing of variables. tests/crossing compares across live versions."""

import json
import os
import venv
import zipfile
from pathlib import Path

import pytest

from tfbridge._base.pairing import Entry, pair
from tfbridge._cli import main
from tfbridge.errors import PairingError
from tfbridge.testing import verify

# Both were made on 1.15.5 from digits_old.py: the first for 50 steps, and the second for 4.
SAMPLES = [Path(__file__).parents[1] / f"samples/digits-{version}.trace" for version in (1, 2)]
SAMPLE = SAMPLES[1]
PORT = Path(__file__).parents[1] / "scripts/digits_port.py"


def test_a_trace_of_format_1_verifies_and_says_what_it_cannot_show():
    verdict = verify(SAMPLES[0], PORT)
    assert verdict
    assert (verdict.steps, len(verdict.pairs), verdict.recorded_on) == (50, 7, "1.15.5")
    assert "cannot show a fault in the starting values" in str(verdict)


def test_the_port_trains_as_the_committed_recording():
    verdict = verify(SAMPLE, PORT)
    assert verdict
    assert (verdict.steps, len(verdict.pairs), verdict.recorded_on) == (4, 7, "1.15.5")
    assert "the inputs, losses, gradients and updates of 4 steps" in verdict.compared
    assert "Anything after step 4" in verdict.not_compared[0]


def with_manifest(sample, path, **changes):
    with zipfile.ZipFile(sample) as source, zipfile.ZipFile(path, "w") as copy:
        for name in source.namelist():
            data = source.read(name)
            is_manifest = name == "manifest.json"
            copy.writestr(
                name, json.dumps({**json.loads(data), **changes}) if is_manifest else data
            )


def with_a_flipped_byte(sample, path):
    data = bytearray(sample.read_bytes())
    data[data.index(b"\x93NUMPY") + 200] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize("sample", SAMPLES, ids=["format 1", "format 2"])
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda sample, path: None, "Cannot read the trace"),
        (lambda sample, path: path.write_bytes(b""), "not a tfbridge trace"),
        (lambda sample, path: path.write_text("step,loss"), "not a tfbridge trace"),
        (lambda sample, path: path.write_bytes(sample.read_bytes()[:-900]), "truncated or damaged"),
        (with_a_flipped_byte, "truncated or damaged"),
        (lambda *files: with_manifest(*files, format="other"), "not a tfbridge trace"),
        (lambda *files: with_manifest(*files, version=3), "Upgrade tfbridge"),
        (lambda *files: with_manifest(*files, steps=[], events=[]), "it has no steps"),
        (lambda *files: with_manifest(*files, variables=[3]), "truncated or damaged"),
        (lambda *files: with_manifest(*files, op_seeds=[["a"]]), "truncated or damaged"),
    ],
)
def test_a_bad_trace_is_refused(tmp_path, capsys, sample, spoil, message):
    spoil(sample, tmp_path / "bad")
    assert main(["verify", str(tmp_path / "bad"), str(PORT)]) == 2
    assert message in capsys.readouterr().err


def test_record_does_not_overwrite_another_file(tmp_path, capsys):
    other = tmp_path / "train.py"
    other.write_text("precious")
    assert main(["record", "-o", str(other), str(PORT)]) == 2
    assert "is not a trace" in capsys.readouterr().err
    assert other.read_text() == "precious"


def test_a_map_must_name_a_recorded_variable(capsys):
    assert main(["verify", "--map", "absent=x", str(SAMPLE), str(PORT)]) == 2
    assert "dense/kernel" in capsys.readouterr().err


def paired(old, new, given=()):
    sides = ([Entry(name, (size,)) for name, size in side.items()] for side in (old, new))
    return {a.name: b.name for a, b in pair(*sides, dict(given), "--map").items()}


def test_variables_pair_by_name_then_order_then_shape():
    assert paired({"a": 2, "b": 2}, {"b": 2, "a": 2}) == {"a": "a", "b": "b"}
    assert paired({"a": 2, "b": 2}, {"x": 2, "y": 2}) == {"a": "x", "b": "y"}
    assert paired({"a": 2, "b": 3}, {"x": 3, "y": 2}) == {"a": "y", "b": "x"}
    norms = {"old/beta": 2, "old/gamma": 2}, {"new/gamma": 2, "new/beta": 2}
    assert paired(*norms) == {"old/beta": "new/beta", "old/gamma": "new/gamma"}


def test_an_ambiguous_pairing_needs_a_map():
    sides = {"a": 2, "b": 2, "c": 3}, {"x": 3, "y": 2, "z": 2}
    with pytest.raises(PairingError, match="more than one way"):
        paired(*sides)
    assert paired(*sides, {"a": "z"}) == {"a": "z", "b": "y", "c": "x"}
    with pytest.raises(PairingError, match="another shape"):
        paired(*sides, {"a": "x"})


def test_an_interpreter_without_tfbridge_is_named(tmp_path, capsys, monkeypatch):
    venv.create(tmp_path / "bare", symlinks=os.name != "nt")
    python = tmp_path / "bare" / ("Scripts" if os.name == "nt" else "bin") / "python"
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    assert main(["verify", "--against", str(python), str(PORT)]) == 2
    assert "has no tfbridge" in capsys.readouterr().err
