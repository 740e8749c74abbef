"""What one run feeds, as the parameters of its entry and the arguments of the new call."""

from __future__ import annotations

import functools
from typing import Any

import libcst as cst

from tfbridge._port.graph.entries import Entry
from tfbridge._port.graph.sites import Site, untraced
from tfbridge._port.graph.units import Read, Value
from tfbridge._port.porting import Porting
from tfbridge._port.source import Source
from tfbridge._port.watching import facts
from tfbridge._source.tree import dotted


class Feed:
    def __init__(self, porting: Porting, site: Site) -> None:
        self._program, self._site, self._source = porting.program, site, site.source
        self.reads: dict[Any, Read] = {}
        for key in site.feed_keys():
            read = porting.flow.reference(key)
            if read is None or not read.value.is_graph:
                raise untraced(porting.program.of(key).tree.source(key))
            self.reads[key] = read
        self.values = list(dict.fromkeys(read.value for read in self.reads.values()))
        # A dict that is written out in the call becomes arguments. Any other is passed with `**`.
        self._is_written_out = isinstance(site.feed, cst.Dict) and not site.added_keys
        elements = site.feed.elements if self._is_written_out else ()
        self._given = {self.reads[element.key].value: element.value for element in elements}

    def optional(self) -> list[Value]:
        """Those that it has only on some paths through the code."""
        site, tree = self._site, self._source.tree
        blocks = {
            key: tree.parent[tree.statement(key)] for key in site.added_keys if key in tree.order
        }
        sure = {self.reads[key].value for key in blocks if tree.holds(blocks[key], site.call)}
        dicts = [{self.reads[key].value for key in keys} for keys in site.dicts]
        return [v for v in self.values if v not in sure and not all(v in keys for keys in dicts)]

    def simplify(self, entry: Entry) -> None:
        """Leave out what nothing reads, and the flags that are written as True or False."""
        used = {read.value for read in entry.reads if read not in self.reads.values()}
        for value, node in self._given.items():
            if value not in used and not self._source.tree.within(node):
                entry.feeds.remove(value)
            elif dotted(node) in ("True", "False"):
                entry.flags[value] = dotted(node) == "True"

    def name_the_keys(self) -> None:
        for key, read in () if self._is_written_out else self.reads.items():
            source = self._program.of(key)
            source.out.replace(key, functools.partial(_key_text, source, read.value))

    def make_arrays_of_lists(self) -> None:
        """A step would take a list for so many inputs, and be traced again for each length."""
        for key, read in self.reads.items():
            source, element = self._program.of(key), self._program.parent(key)
            if isinstance(element, cst.DictElement) and read.value.seen.kind == facts.TENSOR:
                seen, node = source.seen(element.value), element.value
                names = source.tree.bindings("np", source.tree.module)
                is_list = seen.kind == facts.OTHER and seen.name in ("list", "tuple")
                if is_list and set(names) <= {"numpy"} and node not in source.arrays:
                    source.arrays.add(node)
                    source.out.wrap(node, "np.array({})".format)

    def arguments(self, entry: Entry) -> list[str]:
        """In the order of the dict, since a value may draw random numbers."""
        text, parameters = self._source.out.text, entry.parameters()
        if self._site.feed is not None and not self._is_written_out:
            return [f"**{text(self._site.feed)}"]
        given = {value: node for value, node in self._given.items() if value in parameters}
        if list(given) == [value for value in parameters if value in given]:
            return list(map(text, given.values()))
        return [f"{value.name}={text(node)}" for value, node in given.items()]


def _key_text(source: Source, value: Value) -> str:
    return source.literal(value.name)
