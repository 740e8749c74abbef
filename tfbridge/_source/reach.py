"""What a script can reach: the files that it may import, and the definitions that they may call.

A definition counts as soon as code that counts has its name, so this errs towards too much.
"""

from __future__ import annotations

from tfbridge._source.modules import AS_SCRIPT, ON_IMPORT, Modules, Part


class Reach:
    def __init__(self, script: str, modules: Modules) -> None:
        """`script` is a real path."""
        self.script, self._modules = script, modules
        self.files: dict[str, set[str]] = {}  # The parts of each that may run.
        self.words: set[str] = set()
        self.computes_imports: list[str] = []  # The files that import by a name made at run time.
        self._roots = dict.fromkeys(modules.roots(script))
        self._reflects = False
        self._sought: dict[tuple[str, str], int] = {}  # Each import, with the roots there were.
        outline = modules.outline(script)
        # A runner calls `main`, or the tests of a class. A library offers all that it has.
        self._started = {AS_SCRIPT, "main", *outline.classes}
        if AS_SCRIPT not in outline.parts and not outline.does_something:
            self._started.update(outline.parts)
        self._add(script)
        while self._grow():
            pass

    def _add(self, path: str) -> None:
        if path not in self.files:
            self.files[path] = set()
            self._roots.update(dict.fromkeys(self._modules.added_roots(path)))

    def _size(self) -> tuple[int, int]:
        return len(self.files), sum(map(len, self.files.values()))

    def _grow(self) -> bool:
        """An import is looked for again when a new file has extended `sys.path`."""
        before = self._size()
        for path, live in list(self.files.items()):
            for name, part in self._modules.outline(path).parts.items():
                if name not in live and self._may_run(path, name):
                    live.add(name)
                    self._enter(path, part)
                if name in live:
                    self._follow(path, part)
        return self._size() != before

    def _follow(self, path: str, part: Part) -> None:
        count = len(self._roots)
        for module in sorted(self._imports(part)):
            key = module, path if module.startswith(".") else ""
            if self._sought.get(key) != count:
                self._sought[key] = count
                for file in self._modules.find(module, path, self._roots)[0]:
                    self._add(file)

    def _may_run(self, path: str, name: str) -> bool:
        if name == ON_IMPORT or (path == self.script and name in self._started):
            return True
        return name != AS_SCRIPT and (self._reflects or name in self.words)

    def _enter(self, path: str, part: Part) -> None:
        self.words |= part.words
        self._reflects |= part.reflects
        if part.computes_imports and path not in self.computes_imports:
            self.computes_imports.append(path)

    def _imports(self, part: Part) -> set[str]:
        """A computed name is most often one of the program's strings, such as a flag's default."""
        strings = self.words if part.computes_imports else ()
        return {*part.imports, *(word for word in strings if word[:1].isidentifier())}
