"""Finds the TensorFlow checkpoint that a path stands for."""

from __future__ import annotations

import contextlib
import importlib
import io
import os
import re
from pathlib import PureWindowsPath

from tfbridge._tf import file_systems, private
from tfbridge.errors import FileError

_SUFFIX = re.compile(r"\.(index|meta|data-[\d?]+-of-\d+)$")
_V1_SHARD = re.compile(r"-(?:\d{5}|\?{5})-of-(\d{5})$")
_TABLE_MAGIC = bytes.fromhex("57fb808b247547db")
_STATE_FIELD = re.compile(rb"^(\xef\xbb\xbf)?\s*model_checkpoint_path\s*:", re.MULTILINE)


def prefix_of(path: str) -> str | None:
    """What TensorFlow calls the checkpoint that is at, or newest in, this path."""
    if file_systems.is_folder(path):
        state = file_systems.join(path, "checkpoint")
        if file_systems.is_file(state):
            return _named_by(state)
        return _prefix(file_systems.join(path, "variables", "variables"))  # A SavedModel's.
    return _named_by(path) if _is_state_file(path) else _prefix(path)


def _prefix(path: str) -> str | None:
    if file_systems.is_file(path) and not _SUFFIX.search(path):
        if not _is_v1_file(path):
            return None
        return _v1_shards(path) if _V1_SHARD.search(path) else path
    for prefix in (path, _SUFFIX.sub("", path)):
        if file_systems.is_file(f"{prefix}.index") or _is_v1_file(prefix):
            return prefix
    return _v1_shards(_SUFFIX.sub("", path))


def _is_v1_file(path: str) -> bool:
    """Savers before TensorFlow 0.12 wrote one table of values, and no index."""
    with contextlib.suppress(OSError), file_systems.open_to_read(path) as file:
        file.seek(-len(_TABLE_MAGIC), os.SEEK_END)
        return file.read() == _TABLE_MAGIC and not path.endswith(".index")
    return False


def _v1_shards(path: str) -> str | None:
    """The pattern for all shards, given that pattern, one shard or what their names start with."""
    given = _V1_SHARD.search(path)
    start = _V1_SHARD.sub("", path)
    shard_name = re.compile(rf"-\d{{5}}-of-{given[1] if given else '[0-9]{5}'}")
    nearby = file_systems.starting_with(f"{start}-")
    shards = sorted(other for other in nearby if shard_name.fullmatch(other[len(start) :]))
    if not shards:
        return None
    total = shards[0][-5:]
    if len(shards) != int(total) or any(not shard.endswith(total) for shard in shards):
        raise FileError(
            f"The checkpoint {start} should have {int(total)} shards, and has {len(shards)}. Put "
            "all the shards of one checkpoint in its folder."
        )
    return f"{start}-?????-of-{total}"


def _is_state_file(path: str) -> bool:
    """A Saver's `latest_filename` can give it any name."""
    with contextlib.suppress(OSError), file_systems.open_to_read(path) as file:
        start = file.read(4096)
        return b"\0" not in start and bool(_STATE_FIELD.search(start))
    return False


def _named_by(state: str) -> str:
    recorded, folder = _newest_in(state), os.path.dirname(state)
    # The folder may have been copied or moved, from Windows too, so what it holds comes first.
    written = PureWindowsPath(recorded.split("://")[-1])
    parts = written.parts[1:] if written.anchor else written.parts
    nearby = [file_systems.join(folder, *parts[start:]) for start in range(len(parts))]
    as_written = recorded if file_systems.is_url(recorded) else file_systems.join(folder, recorded)
    is_inside = _absolute(as_written).startswith(file_systems.join(_absolute(folder), ""))
    for candidate in [as_written, *nearby] if is_inside else [*nearby, as_written]:
        if candidate is as_written and file_systems.is_url(candidate):
            prefix = _prefix(file_systems.resolved(candidate))
        else:
            prefix = _prefix(candidate)
        if prefix:
            return prefix
    raise FileError(
        f"{state} names {recorded!r} as the newest checkpoint, which is neither there nor beside "
        "that file. Give the checkpoint's own prefix, or correct that line."
    )


def _absolute(path: str) -> str:
    return file_systems.canonical(path) if file_systems.is_url(path) else os.path.abspath(path)


def _newest_in(state: str) -> str:
    text_format = importlib.import_module("google.protobuf.text_format")
    try:
        with io.TextIOWrapper(file_systems.open_to_read(state), "utf-8-sig") as file:
            text = file.read()
        return str(text_format.Merge(text, private.CheckpointState()).model_checkpoint_path)
    except (OSError, ValueError, text_format.ParseError) as error:
        raise FileError(
            f"Cannot read the state file {state} ({error}). It should be UTF-8 text with a line "
            'like model_checkpoint_path: "model.ckpt-100". Correct it, or give the checkpoint\'s '
            "own prefix."
        ) from error
