"""Writes the pages of docs/ that come from tables in the code. It needs tfbridge installed."""

import ast
import contextlib
from pathlib import Path

import tfbridge
from tfbridge._run import lifetimes
from tfbridge._tf import patches
from tfbridge._tf.differences import DIFFERENCES
from tfbridge._v1 import catalog

DOCS = Path(__file__).resolve().parent.parent / "docs"
NOTICE = "<!-- Written by scripts/generate_docs.py. Edit the table in the code. -->\n\n"

DIFFERENCES_INTRODUCTION = """# Differences between versions

A loss, optimizer or layer that you give as an object keeps its own arithmetic. Where that differs
between TensorFlow versions, a loop gives one `VersionDifferenceWarning`, which starts with the key:

```python
import warnings

import tfbridge

warnings.filterwarnings("ignore", r"\\[rmsprop-epsilon\\]", tfbridge.VersionDifferenceWarning)
```

The versions compared are 1.15.5, 2.4.4, 2.15.1 and 2.22 with Keras 3; tf-keras behaves as 2.15.
Some differences are removed instead. 1.15 ignores an optimizer's `clipnorm` and `clipvalue` in a
hand-written loop, and a step applies them on every version. A step also follows a learning rate
that Keras 2.11 to 2.15 would drop: see [callable-rate](#callable-rate) and
[lr-argument](#lr-argument). For that, importing `tfbridge` makes those optimizers note the rate
that they are given; outside a loop they behave as before.
"""


def differences_page():
    sections = [
        f"\n## {key}\n\n{row.subject}. {row.differs}\n\n"
        f"- **To make it the same:** {row.remedy}\n- **Warns when:** {row.warns}\n"
        for key, row in DIFFERENCES.items()
    ]
    return DIFFERENCES_INTRODUCTION + "".join(sections)


NAMES_INTRODUCTION = """# Names that `tfbridge.v1` supplies

On TensorFlow 2 these come from tfbridge. Any other name is that of `tf.compat.v1`, or of Keras 2.
[The 1.15 namespace](v1.md) gives their behaviour and limits. Modules that start with `keras`
are what `import keras` means under [`tfbridge run`](run.md).
"""


def as_imported(path):
    if path.startswith("standalone_keras"):
        return path.replace("standalone_", "", 1)
    return f"tf.{path}".rstrip(".")


def code(names):
    return ", ".join(f"`{name}`" for name in names)


def table(title, header, rows):
    lines = [" | ".join(row) for row in (header, ["---"] * len(header), *rows)]
    return f"\n## {title}\n\n" + "".join(f"| {line} |\n" for line in lines)


def grouped(mapping):
    """Each value, with the paths that have it."""
    groups = {}
    for path, value in sorted(mapping.items()):
        groups.setdefault(value, []).append(as_imported(path))
    return [(value, code(paths)) for value, paths in groups.items()]


def v1_names_page():
    public = {
        module: sorted(name for name in catalog.supplied_names(module) if name[0] != "_")
        for module in sorted(catalog.supplied_modules())
    }
    supplied = [(code([as_imported(path)]), code(names)) for path, names in public.items() if names]
    aliases = [(code([as_imported(path)]), old) for path, old in sorted(grouped(catalog.ALIASES))]
    advice = [(paths, text) for text, paths in grouped(catalog.ADVICE)]
    return (
        NAMES_INTRODUCTION
        + table("Supplied", ("Module", "Names"), supplied)
        + table("Other paths to a module", ("Module", "Also imported as"), aliases)
        + table("Not supplied", ("A missing name under", "What its error advises"), advice)
    )


HOOKS_INTRODUCTION = """# Hooks into TensorFlow

Some promises cannot be kept from outside. These are all the places where tfbridge changes
TensorFlow, Keras or the import system. Each is declared as a `Patch` of `tfbridge/_tf/patches.py`
in the file that the table names, and the change is made through that object.

A patch that lasts for a block is reversed at the end of it. `Patch.undo()` reverses a lasting one,
and `patches.undo_all()` reverses them all. An attribute that is kept on a single tensor or variable
goes when that object does.
"""
TOOLS = ("_v1", "_run", "_verify")


def declared_patches():
    """Each patch's file and arguments, read from the source: some modules import TensorFlow."""
    package = Path(tfbridge.__file__).parent
    for path in sorted(package.rglob("*.py"), key=Path.as_posix):
        constants = {**vars(patches), **vars(lifetimes)}
        for statement in ast.parse(path.read_text("utf-8")).body:
            value = statement.value if isinstance(statement, ast.Assign) else None
            if isinstance(value, ast.Call) and last_name(value.func) == "Patch":
                cells = [constants.get(last_name(a)) or ast.literal_eval(a) for a in value.args]
                yield path.relative_to(package).as_posix(), cells
            elif value is not None and isinstance(statement.targets[0], ast.Name):
                with contextlib.suppress(ValueError, TypeError):  # It is no literal.
                    constants[statement.targets[0].id] = ast.literal_eval(value)


def last_name(node):
    return getattr(node, "attr", None) or getattr(node, "id", None)


def hooks_page():
    library, tools = [], []
    for path, cells in declared_patches():
        (tools if path.startswith(TOOLS) else library).append((*cells, code([path])))
    header = ("What changes", "For how long", "Why", "File")
    return (
        HOOKS_INTRODUCTION
        + table("The loop", header, library)
        + table("`tfbridge.v1`, `run`, `record` and `verify`", header, tools)
    )


def pages():
    return {
        DOCS / "reference" / "differences.md": NOTICE + differences_page(),
        DOCS / "reference" / "v1-names.md": NOTICE + v1_names_page(),
        DOCS / "internals" / "hooks.md": NOTICE + hooks_page(),
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
