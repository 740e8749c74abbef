"""The rules of the package's layout, checked on its source."""

import ast
import collections
import re
from pathlib import Path

import tfbridge

PACKAGE = Path(tfbridge.__file__).parent
ROWS = [
    {"errors"},
    {"_base"},
    {"_tf"},
    {"_data"},
    {"_losses", "_optimizers"},
    {"_graph"},
    {"_tracing"},
    {"_executors"},
    {"_steps"},
    {"_checkpoints"},
    {"_training", "logs"},
    {"_serving"},
    {"_loop"},
    {"_v1", "v1", "mnist", "vocabulary"},
    {"_source"},
    {"_run"},
    {"_verify"},
    {"_port"},
    {"_cli", "testing"},
    {"__init__", "__main__"},
]
ROW_OF = {part: number for number, row in enumerate(ROWS) for part in row}


def sources():
    for path in sorted(PACKAGE.rglob("*.py")):
        yield path.relative_to(PACKAGE).with_suffix("").parts[0], path, path.read_text("utf-8")


def imports(text):
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_point_upwards():
    wrong = [
        (path.name, name)
        for part, path, text in sources()
        for name in imports(text)
        if name.startswith("tfbridge.") and ROW_OF[name.split(".")[1]] > ROW_OF[part]
    ]
    assert wrong == []


def nodes(outside=()):
    for part, path, text in sources():
        if part not in outside:
            yield from ((path, node) for node in ast.walk(ast.parse(text)))


def place(path, node):
    return f"{path.relative_to(PACKAGE).as_posix()}:{node.lineno}"


def last_name(node):
    return getattr(node, "attr", None) or getattr(node, "id", None)


def test_the_base_imports_no_tensorflow():
    frameworks = {"tensorflow", "keras", "tf_keras"}
    for part, path, text in sources():
        if part == "_base":
            assert frameworks.isdisjoint(name.split(".")[0] for name in imports(text)), path
            assert not re.search(r"import_module\(.(tensorflow|keras|tf_keras)", text), path


def test_only_tf_and_v1_name_private_modules():
    pattern = re.compile(r"\b(tensorflow(_core)?|tf)\.(python|core)\b")
    users = {part for part, _, text in sources() if pattern.search(text)}
    assert users <= {"_tf", "_v1"}


def test_only_tf_and_v1_branch_on_a_version():
    tests = {"is_tf1", "release", "release_of", "Version", "Keras1", "Keras2", "Keras3"}
    # It judges the versions of installed packages, and never asks the TensorFlow that is running.
    advice = PACKAGE / "_base" / "installation.py"
    wrong = []
    for path, node in nodes(outside=("_tf", "_v1")):
        if isinstance(node, ast.ImportFrom) and path != advice:
            wrong += [place(path, node) for alias in node.names if alias.name in tests]
        elif isinstance(node, ast.Attribute) and node.attr in tests:
            if last_name(node.value) in ("environment", "installation", "generations"):
                wrong.append(place(path, node))
        elif isinstance(node, ast.Compare):
            names = set(map(last_name, ast.walk(node)))
            if names & {"__version__", "VERSION", "tensorflow_version"}:
                wrong.append(place(path, node))
    assert wrong == []


def is_foreign(node, aliases):
    """Whether an expression is a module or class that is reached from TensorFlow or an import."""
    while isinstance(node, (ast.Attribute, ast.Subscript)):
        node = node.value
    if isinstance(node, ast.Call):
        name = last_name(node.func)
        if name in ("vars", "getattr"):
            return bool(node.args) and is_foreign(node.args[0], aliases)
        return name in ("import_module", "load_tensorflow", "upstream", "keras_2_modules")
    return isinstance(node, ast.Name) and node.id in aliases


def unregistered_patches(text):
    """The lines that change such a module or class, or the import system, with no `Patch`."""
    found, aliases = list(ast.walk(ast.parse(text))), {"tf", "private", "tensorflow"}
    for node in found:
        if isinstance(node, (ast.Assign, ast.AnnAssign, ast.For)):
            value = node.iter if isinstance(node, ast.For) else node.value
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            if isinstance(target, ast.Name) and is_foreign(value, aliases):
                aliases.add(target.id)
    for node in found:
        if isinstance(node, (ast.Attribute, ast.Subscript)) and not isinstance(node.ctx, ast.Load):
            is_patch = is_foreign(node.value, aliases)
        elif isinstance(node, ast.Call) and last_name(node.func) in ("setattr", "delattr"):
            is_patch = is_foreign(node.args[0], aliases)
        else:
            is_patch = isinstance(node, ast.Attribute) and last_name(node.value) == "meta_path"
        if is_patch:
            yield node.lineno


def test_an_unregistered_patch_is_noticed():
    text = """
tf.keras.layers.Layer.__call__ = call
base = private.BaseSession
setattr(base, "run", run)
sys.meta_path.insert(0, finder)
PATCH.set(base, "run", run)
"""
    assert sorted(unregistered_patches(text)) == [2, 4, 5]


def test_every_patch_goes_through_the_register():
    wrong = [(path, line) for _, path, text in sources() for line in unregistered_patches(text)]
    assert wrong == []


def test_patches_are_declared_where_the_manual_finds_them():
    def is_declaration(node):
        return isinstance(node, ast.Call) and last_name(node.func) == "Patch"

    for _, path, text in sources():
        tree = ast.parse(text)
        at_the_top = [node for node in tree.body if is_declaration(getattr(node, "value", None))]
        assert len(at_the_top) == sum(map(is_declaration, ast.walk(tree))), path


def test_no_folder_of_the_core_has_more_than_15_files():
    files = collections.Counter(
        path.parent
        for part, path, _ in sources()
        if ROW_OF[part] < ROW_OF["_v1"] and path.name != "__init__.py"
    )
    assert [folder for folder, count in files.items() if count > 15] == []


def test_only_the_executors_branch_on_the_mode():
    users = {part for part, _, text in sources() if ".mode ==" in text or ".mode !=" in text}
    assert users <= {"_executors"}
