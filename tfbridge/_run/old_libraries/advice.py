"""What to install or edit when a script dies of something that a library has removed."""

from __future__ import annotations

import collections.abc
import dis
import sys
import warnings
from types import ModuleType, TracebackType

from tfbridge._base.installation import pip_install
from tfbridge._base.user_code import is_project_file, is_user_file
from tfbridge._v1.library_names import GONE, MOVED, NUMPY_CAP, PACKAGES, REWRITTEN
from tfbridge._v1.numpy_names import NUMPY_ALIASES, NUMPY_BY_HAND

# Instructions at which Python may turn an array into a number.
_CONVERSIONS = ("CALL", "STORE_SUBSCR", "STORE_SLICE", "BINARY_OP")


def advice_for(error: BaseException) -> str | None:
    """It is decided from the error's attributes and from the instruction that raised it."""
    last = error.__traceback__
    while last is not None and last.tb_next is not None and not _is_ours(last.tb_next):
        last = last.tb_next
    if last is None:
        return None
    instruction = _instruction(last)
    name = _missing_name(error, instruction, last.tb_next)
    if name in PACKAGES:
        return f"`{name}` has to be installed: {pip_install(PACKAGES[name])}"
    if name in GONE:
        return f"`{name}` has been removed. {GONE[name]}"
    if name == "numpy.ndarray.tostring":
        return f"NumPy 2.3 removed `tostring`. Write `tobytes`, or run: {pip_install(NUMPY_CAP)}"
    if _is_restored(name):
        return _for_installed_package(name, last)
    if _may_be_one_element_array(error, instruction):
        return (
            "From 2.4, NumPy refuses an array of one element where a number is wanted. If that is "
            f"the error above, write `array.item()`, or run: {pip_install(NUMPY_CAP)}"
        )
    return None


def _is_ours(entry: TracebackType) -> bool:
    """Whether this is the `__getattr__` that stands on a library's module."""
    return entry.tb_frame.f_globals.get("__name__") == f"{__package__}.offers" and (
        entry.tb_frame.f_code.co_name == "look_up"
    )


def _instruction(entry: TracebackType) -> dis.Instruction:
    instructions = dis.get_instructions(entry.tb_frame.f_code)
    return [each for each in instructions if each.offset <= max(entry.tb_lasti, 0)][-1]


def _missing_name(
    error: BaseException, instruction: dis.Instruction, look_up: TracebackType | None
) -> str:
    if look_up is not None and isinstance(error, AttributeError):
        asked = look_up.tb_frame.f_locals
        return f"{asked['module'].__name__}.{asked['name']}"
    if isinstance(error, ImportError):
        is_member = instruction.opname == "IMPORT_FROM"
        return f"{error.name}.{instruction.argval}" if is_member else error.name or ""
    # An AttributeError has these two from Python 3.10 on.
    owner, member = getattr(error, "obj", None), getattr(error, "name", None)
    if not isinstance(error, AttributeError) or member is None:
        return ""
    if isinstance(owner, ModuleType):
        return f"{owner.__name__}.{member}"
    kind = owner if isinstance(owner, type) else type(owner)
    return f"{str(kind.__module__).partition('.')[0]}.{kind.__name__}.{member}"


def _is_restored(name: str) -> bool:
    module, _, member = name.rpartition(".")
    if module == "numpy" and (member in NUMPY_ALIASES or member in NUMPY_BY_HAND):
        return True
    is_abstract = module == "collections" and member in collections.abc.__all__
    return is_abstract or name in MOVED or name in REWRITTEN


def _for_installed_package(name: str, entry: TracebackType) -> str | None:
    home = entry.tb_frame.f_globals
    file = home.get("__file__") or "<frozen>"
    if is_project_file(file) or not is_user_file(file):
        return None
    package = str(home.get("__name__")).partition(".")[0]
    return (
        f"The package {package} uses `{name}`, which has been removed. Upgrade it, or put "
        f"`--legacy {package}` before the script to give it the old names."
    )


def _may_be_one_element_array(error: BaseException, instruction: dis.Instruction) -> bool:
    numpy = sys.modules.get("numpy")
    # Storing such an array in a cell raises a ValueError from the TypeError.
    cause = error.__cause__ if type(error) is ValueError else error
    return (
        type(cause) is TypeError
        and instruction.opname.startswith(_CONVERSIONS)
        and numpy is not None
        and _refuses_one_element(numpy)
    )


def _refuses_one_element(numpy: ModuleType) -> bool:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            float(numpy.ones(1))
    except TypeError:
        return True
    return False
