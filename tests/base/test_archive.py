"""The file that checkpoints and traces share."""

import numpy as np
import pytest

from tfbridge._base.archive import Archive, Format, Pieces, write_archive
from tfbridge.errors import FileError

KIND = Format("sample", 2, "Write it again.")
VALUES = np.arange(6, dtype="float32").reshape(3, 2)


@pytest.fixture
def path(tmp_path):
    write_archive(str(tmp_path / "file"), KIND, {"steps": 3}, [("values", VALUES)])
    return tmp_path / "file"


def values_in(path, kind=KIND):
    with Archive(str(path), kind) as archive:
        return archive.read("values").tolist()


def test_what_is_written_is_read_back_and_numpy_opens_it_too(path):
    with Archive(str(path), KIND) as archive:
        assert archive.manifest == {"format": "tfbridge sample", "version": 2, "steps": 3}
        assert archive.describe("values") == ((3, 2), np.float32)
    with np.load(str(path)) as arrays:
        assert values_in(path) == arrays["values"].tolist() == VALUES.tolist()


def test_an_array_can_be_written_in_pieces(path):
    write_archive(str(path), KIND, {}, [("values", Pieces((3, 2), [VALUES[:1], -VALUES[1:]]))])
    assert values_in(path) == [[0, 1], [-2, -3], [-4, -5]]


def test_a_write_that_fails_leaves_the_old_file_and_nothing_else(path):
    def arrays():
        yield "values", VALUES + 1
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_archive(str(path), KIND, {}, arrays())
    assert values_in(path) == VALUES.tolist()
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: b"", "not a tfbridge sample"),
        (lambda data: data[:-40], "truncated or damaged"),
        (lambda data: data.replace(VALUES.tobytes(), (-VALUES).tobytes()), "truncated or damaged"),
    ],
    ids=["empty", "truncated", "changed values"],
)
def test_a_spoilt_file_is_refused(path, spoil, message):
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(FileError, match=message):
        values_in(path)


def test_an_older_version_opens_and_a_newer_or_another_format_does_not(path):
    assert values_in(path, KIND._replace(version=3)) == VALUES.tolist()
    with pytest.raises(FileError, match="Upgrade tfbridge"):
        values_in(path, KIND._replace(version=1))
    with pytest.raises(FileError, match="not a tfbridge other"):
        values_in(path, KIND._replace(name="other"))
