"""Writes the table of TensorFlow's own names, which `tfbridge check` reads in place of TensorFlow.

Run it with the newest TensorFlow and tf-keras, when a release adds or removes names.
"""

import json
import pkgutil
import textwrap
from pathlib import Path

import tensorflow

from tfbridge._v1.upstream import upstream

ROOT = Path(__file__).resolve().parent.parent
HEAD = '''"""The names in each public module of 1.15, as TensorFlow {} has them.

"-" marks one that only `tf.compat.v1` has kept, and "+" one that only TensorFlow 2 has.
Written by scripts/generate_name_table.py.
"""

NAMES = {{
'''


def public(module):
    return {name for name in dir(module) if name[0] != "_"} if module is not None else set()


def in_tensorflow_2(path):
    module = tensorflow
    for name in filter(None, path.split(".")):
        module = getattr(module, name, None)
    return module


def marked_names(path, in_1_15):
    old = {name for name in public(upstream(path)) | in_1_15 if hasattr(upstream(path), name)}
    if path.partition(".")[0] == "keras":  # Keras 2's names say nothing of a script's age.
        return sorted(old)
    new = public(in_tensorflow_2(path))
    marks = {**dict.fromkeys((old - new) & in_1_15, "-"), **dict.fromkeys(new - old, "+")}
    return [marks.get(name, "") + name for name in sorted(old | new)]


def packages():
    """The members of `tf.compat`, and of the packages that are no part of the API."""
    yield "compat", public(tensorflow.compat) | public(tensorflow.compat.v1.compat)
    root = Path(tensorflow.__file__).parent
    for top in ("compiler", "core", "tools"):
        for file in sorted((root / top).rglob("__init__.py")):
            names = {module.name for module in pkgutil.iter_modules([str(file.parent)])}
            yield ".".join(file.parent.relative_to(root).parts), names


def row(path, names):
    lines = textwrap.wrap(" ".join(names), 92, break_on_hyphens=False)
    return f'    "{path}": """\n' + "".join(f"        {line}\n" for line in lines) + '    """,\n'


def main():
    recorded = json.loads((ROOT / "tests/v1/recordings/public_names.json").read_text("utf-8"))
    text = HEAD.format(tensorflow.__version__)
    for path, names in sorted(recorded["modules"].items()):
        if upstream(path) is not None:
            text += row(path, marked_names(path, set(names.split())))
    text += "}\n\n# What this TensorFlow has in `tf.compat` and its other packages.\nPACKAGES = {\n"
    text += "".join(row(path, sorted(names)) for path, names in packages() if names)
    (ROOT / "tfbridge/_v1/name_table.py").write_text(text + "}\n", "utf-8")


if __name__ == "__main__":
    main()
