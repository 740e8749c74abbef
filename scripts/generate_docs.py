"""Writes the pages of docs/ that come from tables in the code. It needs tfbridge installed."""

import ast
import collections
import contextlib
from pathlib import Path

import tfbridge
from tfbridge._run import lifetimes
from tfbridge._tf import patches
from tfbridge._tf.differences import DIFFERENCES
from tfbridge._v1 import catalog, inventory
from tfbridge._v1 import lifetimes as v1_lifetimes
from tfbridge._v1.availability import Kind, availability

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

With the newest TensorFlow, the `legacy` extra and tensorflow-probability, `tfbridge.v1` has:

- {core} of 1.15's public names outside `tf.contrib`;
- {contrib} of those directly in the packages of `tf.contrib`.

The list of names comes from real 1.15. It leaves out `tf.compat`, and also `tf.raw_ops` and
`tf.contrib.quantization`, which are generated from the ops.

A name is counted if it can be looked up; [The 1.15 namespace](v1.md) gives behaviour and limits. A
name in `tensorflow.python`, or in a source module such as `tf.contrib.rnn.python.ops.rnn_cell`, is
the same object as its public name.
"""
UNCOUNTED = ("compat", "raw_ops", "contrib.quantization")
MOST_NAMES_SHOWN = 8


def as_imported(path):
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


def public_names():
    """The paths of 1.15's public names, by the module of `tf` or of contrib that they are in."""
    modules = [module for module in inventory.modules() if not inventory.is_inner(module)]
    modules += [f"contrib.{name}" for name in inventory.members("contrib") if name[0] != "_"]
    groups = collections.defaultdict(list)
    for module in sorted(modules):
        group = module if inventory.is_inner(module) else module.partition(".")[0]
        for name, entry in inventory.members(module).items():
            is_name = entry.module is None and (entry.homes or entry.is_own or entry.is_kept)
            if name[0] != "_" and (is_name or entry.constant is not None):
                groups[group].append(catalog.join(module, name))
    return {group: paths for group, paths in groups.items() if group not in UNCOUNTED}


def missing_among(paths):
    return [path for path in paths if availability(path).kind not in (Kind.COMMON, Kind.ONLY_TF1)]


def share(groups):
    paths = [path for group in groups.values() for path in group]
    supplied = len(paths) - len(missing_among(paths))
    return f"{supplied:,} of {len(paths):,} ({100 * supplied // len(paths)}%)"


def shares_table(title, groups):
    whole, absent, rows = [], [], []
    for group, paths in groups.items():
        missing = [path[len(group) :].lstrip(".") for path in missing_among(paths)]
        if not missing or len(missing) == len(paths):
            (absent if missing else whole).append(as_imported(group))
        else:
            more = len(missing) - MOST_NAMES_SHOWN
            shown = code(missing[:MOST_NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")
            rows.append((code([as_imported(group)]), share({group: paths}), shown))
    ends = [(code(whole), "All", ""), *([(code(absent), "None", "All")] if absent else [])]
    return table(title, ("Module", "Supplied", "Missing"), [ends[0], *rows, *ends[1:]])


def v1_names_page():
    groups = public_names()
    core = {group: paths for group, paths in groups.items() if not inventory.is_inner(group)}
    contrib = {group: paths for group, paths in groups.items() if group not in core}
    advice = [(paths, text) for text, paths in grouped(catalog.ADVICE)]
    return (
        NAMES_INTRODUCTION.format(core=share(core), contrib=share(contrib))
        + shares_table("The public API", core)
        + shares_table("`tf.contrib`", contrib)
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
TOOLS = ("_v1", "_run", "_verify", "_port")


def declared_patches():
    """Each patch's file and arguments, read from the source: some modules import TensorFlow."""
    package = Path(tfbridge.__file__).parent
    for path in sorted(package.rglob("*.py"), key=Path.as_posix):
        constants = {**vars(patches), **vars(lifetimes), **vars(v1_lifetimes)}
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
