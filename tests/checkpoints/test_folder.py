"""The folder that `train` saves to has one writer at a time."""

import os
import shutil
import signal
import subprocess
import sys

import pytest

from tfbridge._base.folder_lock import is_held_elsewhere
from tfbridge._checkpoints.folder import CheckpointFolder
from tfbridge.errors import FileError

from support import column, sgd, unit_model, warnings_seen

BATCH = column(1), column(0)
# It needs no TensorFlow. Its child stands for a data worker, and lives until its input is closed.
HOLDER = """
import os, sys
from tfbridge._base.folder_lock import Claim
Claim(os.path.realpath(sys.argv[1]), True)
if not os.fork():
    print("held", flush=True)
sys.stdin.read()
"""


@pytest.fixture
def train(make_loop, tmp_path):
    def start(batches, loop=None, **options):
        loop = loop or make_loop(unit_model(), "mse", sgd(0.25))
        return loop.train([BATCH] * batches, checkpoint=tmp_path, save_every=1, **options)

    return start


def steps_in(folder):
    return sorted(int(name[5:13]) for name in os.listdir(folder))


def save(folder, step, keep=None, text="mine"):
    def write(path, serial):
        with open(path, "w") as file:
            file.write(f"{text} {serial}")

    folder.save(step, write, keep, ())


def test_restore_takes_the_newest_file_of_a_folder(train, make_loop, tmp_path):
    list(train(3))
    report = make_loop(unit_model(), "mse", sgd(0.25)).restore(tmp_path)
    assert (report.path, report.steps) == (str(tmp_path / "step-00000003.ckpt"), 3)


@pytest.mark.skipif(os.name != "posix", reason="Only POSIX can lock a folder")
def test_a_second_process_is_refused_until_the_first_is_killed(train, tmp_path):
    command = [sys.executable, "-c", HOLDER, str(tmp_path)]
    early = train(1)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"held\n"
        for second in (lambda: train(1), lambda: next(early)):
            with pytest.raises(FileError, match="is in use"):
                second()
        assert os.listdir(tmp_path) == []
        holder.send_signal(signal.SIGKILL)
        holder.wait()
        list(train(1))
    assert steps_in(tmp_path) == [1]
    assert not is_held_elsewhere(os.path.realpath(tmp_path))


def test_in_one_process_the_newest_call_takes_over(train, tmp_path):
    older = train(4)
    next(older), next(older)
    assert [result.step for result in train(4)] == [2, 3, 4]
    with pytest.raises(FileError, match="taken it over"):
        list(older)
    assert steps_in(tmp_path) == [2, 3, 4]


@pytest.mark.parametrize("theirs", [1, 2, 9])
@pytest.mark.parametrize("keep", [1, None])
def test_a_writer_that_no_lock_has_stopped_is_noticed(tmp_path, theirs, keep):
    folder = CheckpointFolder(str(tmp_path), True)
    with folder.claimed():
        save(folder, 1, keep)
        other = tmp_path / f"step-{theirs:08d}.ckpt"
        other.write_text("theirs")
        with pytest.raises(FileError, match="is in use"):
            save(folder, 2, keep)
    assert other.read_text() == "theirs"


def test_a_loop_that_comes_back_warns_and_leaves_the_other_runs_files(tmp_path):
    first, second = (CheckpointFolder(str(tmp_path), True) for _ in range(2))
    for folder, step in ((first, 1), (second, 5)):
        with folder.claimed():
            save(folder, step)
    with warnings_seen() as messages, first.claimed():
        for step in (2, 3):
            save(first, step, keep=1)
        with pytest.raises(FileError, match="is in use"):
            save(first, 5)
    assert steps_in(tmp_path) == [3, 5]
    assert ["step-00000005" in message for message in messages] == [True]


def test_files_that_the_user_deletes_are_forgotten(tmp_path):
    folder = CheckpointFolder(str(tmp_path / "run"), True)
    for step in (1, 2):
        shutil.rmtree(tmp_path / "run", ignore_errors=True)
        with folder.claimed():
            save(folder, step, keep=1)
    assert steps_in(tmp_path / "run") == [2]


def test_a_save_lists_no_more_files_as_the_folder_grows(tmp_path, monkeypatch):
    listed, listdir = [], os.listdir
    monkeypatch.setattr(os, "listdir", lambda path: listed.extend(listdir(path)) or listdir(path))
    folder = CheckpointFolder(str(tmp_path), True)
    with folder.claimed():
        for step in range(600):
            save(folder, step)
    assert len(listed) <= 600 * 100
