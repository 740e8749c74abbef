"""The CSV log keeps every value and every name, also in a file that another program has saved."""

import csv

import pytest

import tfbridge
from tfbridge import StepResult
from tfbridge.errors import FileError

from support import warnings_seen


@pytest.fixture
def path(tmp_path):
    return tmp_path / "log.csv"


def add(path, *results):
    log = tfbridge.logs.csv(path)
    for values in results:
        log(StepResult(values, 7))


def rows_of(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize(
    ("text", "written"),
    [
        *((text, text) for text in ("a\r=1+1", "a\nb", "a\r\nb", 'a,"b"', "a\u2028b", "\u00e9\f")),
        *((text, f"'{text}") for text in ("=1", "-x", "\r", " @a", "\n+1")),
        ("a\0b", "a\ufffdb"),
    ],
)
def test_text_stays_in_its_cell_as_a_name_and_as_a_value(path, text, written):
    for _ in range(2):
        add(path, {text: text})
    assert rows_of(path) == [["step", written], ["7", written], ["7", written]]


def test_keys_that_would_share_a_column_each_get_one(path):
    values = {"step": 1, "result_step": 2, 0: 3, "0": 4, "=a": 5, "'=a": 6}
    add(path, values, {0: 8})
    add(path, values)
    header, *rows = rows_of(path)
    assert ",".join(header) == "step,result_result_step,result_step,result_0,0,result_=a,'=a"
    assert [",".join(row) for row in rows] == ["7,1,2,3,4,5,6", "7,,,8,,,", "7,1,2,3,4,5,6"]


def test_a_log_without_a_column_for_a_result_called_step_goes_on(path):
    """Release 0.1.0 wrote such logs."""
    path.write_text("step,loss\n6,2.0\n")
    with warnings_seen() as seen:
        add(path, *[{"loss": 1.0, "step": 77}] * 2)
    assert ["no column for ['result_step']" in message for message in seen] == [True]
    assert path.read_text() == "step,loss\n6,2.0\n7,1.0\n7,1.0\n"


@pytest.mark.parametrize(
    ("before", "added"),
    [
        (b"\xef\xbb\xbfstep,loss\r\n6,2\r\n", b"7,1.5\r\n"),
        (b"step,loss\r6,2\r", b"7,1.5\r"),
        (b'"loss","my\nnote","step",,\r\n2,caf\xe9,6,,', b"\r\n1.5,,7,,\r\n"),
        (b"\n,\nstep, loss \n", b"7,1.5\n"),
        (b"step,loss\n6,2.", b"\n7,1.5\n"),
        (b'step,loss,note\n6,2,"cut\noff', b'"\n7,1.5,\n'),
        (b"\xef\xbb\xbf", b"step,loss\n7,1.5\n"),
    ],
)
def test_it_appends_in_the_files_own_layout(path, before, added):
    path.write_bytes(before)
    add(path, {"loss": 1.5})
    assert path.read_bytes() == before + added


@pytest.mark.parametrize(
    "before",
    [
        b"step;note\r\n6;2,5\r\n",
        "step,note\n".encode("utf-16"),
        b"step,note\n6,caf\xe9\n",
        b"My run\nstep,note\n",
        pytest.param(b"x" * 200_000, id="one long line"),
    ],
)
def test_a_file_that_the_row_would_spoil_is_refused_and_kept(path, before):
    path.write_bytes(before)
    with pytest.raises(FileError, match="comma-separated UTF-8"):
        add(path, {"note": "\u00e9"})
    assert path.read_bytes() == before


def test_it_follows_a_file_that_changes_between_two_rows(path):
    log = tfbridge.logs.csv(path)
    log(StepResult({"loss": 2.0}, 1))
    path.write_text("loss,step\n2,1")
    log(StepResult({"loss": 1.0}, 2))
    assert path.read_text() == "loss,step\n2,1\n1.0,2\n"
    path.unlink()
    log(StepResult({"loss": 0.5}, 3))
    assert path.read_text() == "step,loss\n3,0.5\n"
