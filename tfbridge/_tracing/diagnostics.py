"""Turns an error from inside a step into one that shows the user's line and, if known, the fix."""

from __future__ import annotations

import functools
import linecache
import re
import traceback
from typing import Any, Callable, Iterable, TypeVar

from tfbridge._base.installation import installed_version
from tfbridge._base.types import Graph
from tfbridge._base.user_code import is_user_defined, last_user_line
from tfbridge._tf import capabilities
from tfbridge._tf.environment import tf
from tfbridge._tracing.arguments import Arguments, Leaf
from tfbridge.errors import TfBridgeError, step_error

_Function = TypeVar("_Function", bound=Callable[..., Any])
_STEP_RUNNERS: set[str] = set()

_CONTROL_FLOW = (
    "Python's if, for and while work on tensors only in code that AutoGraph converts, and it needs "
    "the source. Define the function in a file or a notebook cell, not through exec or at a plain "
    "prompt; or use tf.cond and tf.while_loop, or mode='eager'."
)
_HINTS = [
    (
        r"retval_|do_return|[`'\"]?return[`'\"]? (statement|within|inside)|must also be returned",
        "A return inside a loop or branch on a tensor cannot be converted. Set a variable before "
        "the loop, assign to it and break; then return it.",
    ),
    (
        r"must be defined before the loop|must also be (initialized|defined) in|undefined",
        "A variable that a tensor loop or branch assigns needs a value of the same dtype and "
        "shape before it.",
    ),
    (
        r"[Ii]naccessible|out of scope|cannot be accessed|another function|same graph",
        "A tensor made inside a tensor loop, a branch or an earlier trace is used outside it. "
        "Collect values with `array = array.write(i, value)` on a tf.TensorArray, and return them "
        "rather than storing them.",
    ),
    (
        r"shape invariant|but has shape .* after one iteration",
        "A value changes shape in a tensor loop. Collect rows in a tf.TensorArray, or give the "
        "value its full shape before the loop.",
    ),
    (
        r"as a Python `?bool|[Ii]terating over|only iterable|cannot be interpreted as an integer",
        _CONTROL_FLOW,
    ),
    (
        r"attribute 'numpy'|numpy\(\) is only|to a numpy array",
        "A tensor has no value while it is traced. Use TensorFlow's ops, return the tensor, or "
        "debug with mode='eager'.",
    ),
]
_NEEDS_PYTHON_VALUE = (
    r"PythonNumber|<number |Python number|integer|[Ii]ndex|[Ee]xpected int|int\(\)|Dimension|axis"
    r"|Python `?bool"
)
_DTYPES = r"float(32|64)|double|int(32|64)"


def source_line(filename: str, line: int) -> str:
    text = linecache.getline(filename, line).strip()
    return f'File "{filename}", line {line}' + (f"\n    {text}" if text else "")


def _origin(error: BaseException, function: Callable[..., Any]) -> tuple[str, int] | None:
    """The user's line that raised this, or that built the op which failed."""
    metadata = getattr(error, "ag_error_metadata", None)
    # Older versions raise through a function of six's that has no file, and so looks like a user's.
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.name != "raise_from"]
    found = (
        getattr(error, "tfbridge_origin", None)
        or last_user_line(list(getattr(metadata, "translated_stack", ()))[::-1])
        or last_user_line(frames)
    )
    if found is None and hasattr(function, "__code__") and is_user_defined(function):
        return function.__code__.co_filename, function.__code__.co_firstlineno
    return found


def locate_failed_op(error: Any, graph: Graph) -> None:
    """Note on a run-time error the line that built the op, which only the traced graph knows."""
    for name in re.findall(
        r"\{\{node ([^}\s]+)|(?:\[\[node |at node '?)([^\s\]']+)", error.message
    ):
        parts = "".join(name).split("/")
        # Inlining puts the caller's name in front, and a loop's ops follow the loop's name.
        for length in range(len(parts), 0, -1):
            for start in range(len(parts) - length + 1):
                try:
                    op = graph.get_operation_by_name("/".join(parts[start : start + length]))
                except (KeyError, ValueError):
                    continue
                error.tfbridge_origin = line_in_step(op.traceback)
                return


def runs_steps(function: _Function) -> _Function:
    """Mark an executor's function that calls a step, so that `line_in_step` knows its frames."""
    _STEP_RUNNERS.add(function.__code__.co_filename)
    return function


def line_in_step(frames: Iterable[Any]) -> tuple[str, int] | None:
    """The user's innermost line below the executor that called the step."""
    lines = [(frame[0], frame[1]) for frame in frames]
    start = next((i for i, (filename, _) in enumerate(lines) if filename in _STEP_RUNNERS), 0)
    return last_user_line(lines[start:])


def _is_float64_data(leaf: Leaf) -> bool:
    return bool(leaf.key[0] != "number" and leaf.key[1] == tf.float64)


def _hints(error: BaseException, text: str, arguments: Arguments) -> list[str]:
    numbers = [leaf.label for leaf in arguments.leaves if leaf.key[0] == "number"]
    hints = [hint for pattern, hint in _HINTS if re.search(pattern, text)][:1]
    if numbers and re.search(_NEEDS_PYTHON_VALUE, text):
        hints.insert(
            0,
            "A Python number arrives as a tensor. Where Python itself needs it, as for an axis or "
            f"a size, declare it static: static={numbers}.",
        )
    doubles = [leaf.label for leaf in arguments.leaves if _is_float64_data(leaf)]
    if doubles and re.search(r"float64|double|DOUBLE", text):
        hints.append(
            f"{', '.join(doubles)} {'are' if doubles[1:] else 'is'} float64, NumPy's default, and "
            "arrays keep their dtype in a step. Weights are usually float32: give "
            f"{doubles[0]}.astype('float32'), or use tf.cast in the step."
        )
    elif (
        len({match.group() for match in re.finditer(_DTYPES, text)}) > 1 or "double tensor" in text
    ):
        hints.append(
            "Arrays keep their dtype, and NumPy's default is float64. Convert the argument with "
            "astype, or use tf.cast in the step."
        )
    return hints


def _sample(count):  # type: ignore[no-untyped-def]
    # AutoGraph rewrites this function, and would evaluate its annotations.
    total = 0
    for index in range(count):
        if index:
            total += [index, 1][0]
    return total


@functools.lru_cache(maxsize=None)
def _broken_autograph() -> list[str]:
    """AutoGraph needs the gast that its TensorFlow was made for, and otherwise only logs a line."""
    try:
        tf.autograph.to_code(_sample)
    except Exception as error:
        return [
            f"AutoGraph cannot convert any code here ({type(error).__name__}), so Python's if, for "
            f"and while do not work on tensors. gast {installed_version('gast')} does not fit this "
            f"TensorFlow: {capabilities.autograph_fix()}"
        ]
    return []


def explained(
    error: Exception, name: str, function: Callable[..., Any], arguments: Arguments
) -> Exception | None:
    """The error to raise from `error`; None to let it pass as it is."""
    # The end of a dataset is a signal that callers catch, not a fault.
    if isinstance(error, (TfBridgeError, Warning, MemoryError, tf.errors.OutOfRangeError)):
        return None
    text = re.sub(r"\x1b\[\d+m", "", str(getattr(error, "message", error))).strip()
    # TensorFlow lists the whole stack of an op before saying what went wrong with it.
    text = re.sub(
        r"(?s)(Graph execution error:\s*)?Detected at node.*\n\s+File [^\n]*\n+", "", text
    )
    text = re.sub(r"\{\{function_node [^}]*\}\} *", "", text)
    text = re.split(r"\n+(?:Errors may have originated|Original stack trace)", text)[0]
    origin = _origin(error, function)
    lines = [f"{name} failed with {type(error).__name__}: {text}"]
    if origin:
        lines.append(f"  {source_line(*origin)}")
    if arguments.leaves:
        lines.append(f"It was given {arguments.summary()}.")
    lines.extend([*_hints(error, text, arguments), *_broken_autograph()])
    is_bad_value = isinstance(error, tf.errors.InvalidArgumentError)
    return step_error("\n".join(lines), ValueError if is_bad_value else type(error))
