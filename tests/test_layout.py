"""Each part of the package imports only from the parts above it."""

import ast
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
    {"_loop"},
    {"_v1", "v1"},
    {"_source"},
    {"_run"},
    {"_verify"},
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


def test_only_the_environment_compares_versions():
    users = {part for part, _, text in sources() if "packaging.version.Version" in imports(text)}
    assert users == {"_tf"}


def test_only_the_executors_branch_on_the_mode():
    users = {part for part, _, text in sources() if ".mode ==" in text or ".mode !=" in text}
    assert users == {"_executors"}
