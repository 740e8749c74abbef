"""The lines of a notebook that a run leaves out: those for its screen, and those that install."""

from __future__ import annotations

import ast
import re
import sys
import warnings

# These set up a browser's display or a live kernel, and compute nothing.
FOR_A_LIVE_KERNEL = ("matplotlib", "tensorflow_version", "tensorboard", "autoreload", "aimport")
_EXTENSIONS = r"(?:re)?load_ext +(?:tfbridge|autoreload|tensorboard(?:\.notebook)?)"
_NEEDLESS = re.compile(
    rf"^([ \t]*)% ?(?:{'|'.join(FOR_A_LIVE_KERNEL)}|{_EXTENSIONS}|config +InlineBackend|tfbridge)"
    r"\b.*",
    re.MULTILINE,
)
_VERSION = re.compile(
    r"^[ \t]*% ?(?:tensorflow_version +([12])|(?:re)?load_ext +tfbridge\b)"
    r"|^[^#\n]*magic\(.*tensorflow_version\W+([12])",
    re.MULTILINE,
)
# A line such as `!pip install tensorflow==1.15` would replace the TensorFlow that is running.
_INSTALLER = (
    r"(?:sudo +)?(?:\S+ +-m +|uv +)?(?:\S*/)?(?:pip[\d.]*|conda|mamba|apt|apt-get)"
    r"(?: +-\S+)* +(?:install|uninstall|remove|update|upgrade)\b"
)
_INSTALLING_LINE = re.compile(rf"^([ \t]*)[!%]? *({_INSTALLER}(?:\\\n|[^;&\n])*)$", re.MULTILINE)
_INSTALLING_COMMAND = re.compile(
    rf"(^|[;&|] *)[ \t]*({_INSTALLER}(?:\\\n|>&|&>|[^;&|\n])*)", re.MULTILINE
)


def is_python(code: str) -> bool:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # They are given when the cell runs.
            ast.parse(code)
    except (SyntaxError, ValueError):
        return False
    return True


def versions_asked(code: str) -> list[str]:
    """The major versions of TensorFlow that a cell's magics ask for, as digits."""
    return [as_magic or as_call or "" for as_magic, as_call in _VERSION.findall(code)]


def without_needless(code: str, announce: bool = False) -> str:
    """The same number of lines, with `pass` for each of these."""
    if is_python(code) or code.lstrip().startswith("%%"):
        return code

    def skip(line: re.Match[str]) -> str:
        if announce:
            _announce(line[2])
        return f"{line[1]}pass" + "\n" * line[0].count("\n")

    return _INSTALLING_LINE.sub(skip, _NEEDLESS.sub(r"\1pass", code))


def without_installs(commands: str) -> str:
    """A shell's commands, with one that does nothing for each that installs packages."""

    def skip(command: re.Match[str]) -> str:
        _announce(command[2])
        return f"{command[1]}cd . "

    return _INSTALLING_COMMAND.sub(skip, commands)


def _announce(command: str) -> None:
    print(
        f"tfbridge: `{command.strip()}` was left out, because a run does not change your "
        "environment. Install what the notebook needs yourself.",
        file=sys.stderr,
    )
