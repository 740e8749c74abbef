"""Opens a checkpoint of whichever kind is at a path."""

from __future__ import annotations

import contextlib
import os
from typing import Iterator

from tfbridge._checkpoints import own_format
from tfbridge._checkpoints.contents import Contents
from tfbridge._checkpoints.folder import CheckpointFolder
from tfbridge._checkpoints.inventory import Inventory
from tfbridge._checkpoints.legacy import (
    h5_files,
    layer_settings,
    locating,
    tensor_files,
    theano_kernels,
)
from tfbridge._checkpoints.legacy.translation import translate
from tfbridge._checkpoints.renaming import Names
from tfbridge._tf import file_systems
from tfbridge.errors import FileError


def checkpoint_at(path: str) -> str:
    """The newest file if `train` has written to this folder, and otherwise the path itself."""
    files = CheckpointFolder(path, is_writer=False).files()
    return file_systems.join(path, os.path.basename(files[-1])) if files else path


@contextlib.contextmanager
def opened(path: str, inventory: Inventory, names: Names, partial: bool) -> Iterator[Contents]:
    prefix = locating.prefix_of(path)
    with contextlib.ExitStack() as files:
        if prefix:
            found = tensor_files.read(prefix)
            known = [weight.stored.name for weight in found.weights]
            contents = translate(found, inventory, names, partial)
        elif h5_files.is_h5(path):
            found, origin = files.enter_context(h5_files.opened(path))
            known = [weight.stored.name for weight in found.weights]
            contents = translate(found, inventory, names, partial)
            contents = layer_settings.checked(contents, origin, inventory.structure)
            if origin.backend == "theano":
                contents = theano_kernels.converted(contents, inventory.structure)
        elif file_systems.is_folder(path):
            raise FileError(
                f"The folder {path} has no TensorFlow checkpoint, and none that loop.train wrote. "
                "Give the path of one file that loop.save wrote, or a Saver's prefix."
            )
        else:
            contents = files.enter_context(own_format.opened(path))
            known = list(contents.variables)
            contents = names.applied_to(contents)
        names.refuse_unused(path, known)
        yield contents
