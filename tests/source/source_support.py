"""What the tests of `check` and `migrate` share."""

import json
import textwrap

HEAD = "import tensorflow as tf\n"


def write(folder, name, content):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())
    return path


def notebook(*sources, version=4, **layout):
    """A heading, then a code cell for each source, as that format stores them."""
    output = {"output_type": "stream", "text": ["import tensorflow as tf \u00e9\n"], "score": 1e-05}
    key = {4: "source", 3: "input", 2: "input", 1: "code"}[version]
    cells = [{"cell_type": "markdown", "source": ["import tensorflow as tf"]}]
    for source in sources:
        stored = source if version == 1 else source.splitlines(version > 2)
        cells.append({"cell_type": "code", key: stored, "outputs": [output]})
    body = {"worksheets": [{"cells": cells}]} if version in (2, 3) else {"cells": cells}
    return json.dumps({**body, "metadata": {}, "nbformat": version}, **layout).encode()
