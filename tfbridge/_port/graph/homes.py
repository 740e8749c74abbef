"""Chooses the module, function or class in which an entry is defined."""

from __future__ import annotations

from typing import Any, Iterator

import libcst as cst

from tfbridge._port.graph.entries import Entry
from tfbridge._port.graph.flow import Flow
from tfbridge._port.graph.sites import Site, untraced
from tfbridge._port.program import Program
from tfbridge._port.rewrites.calls import Unported
from tfbridge._source.tree import dotted, receiver


def choose_home(flow: Flow, site: Site, entry: Entry) -> Any:
    """The innermost scope that it takes anything from, or the class or function that has it all."""
    program, tree = flow.program, site.source.tree
    own_class = program.class_of(tree.scope[site.call])

    def is_around(home: Any) -> bool:
        return home in tree.order and tree.holds(home, site.call)

    inputs = (value.unit.home for value in entry.parameters())
    homes = [home for home in inputs if is_around(home) or isinstance(home, cst.ClassDef)]
    homes = list(dict.fromkeys([*(unit.home for unit in entry.units), *homes]))
    classes = [home for home in homes if isinstance(home, cst.ClassDef)]
    exporters = [h for h in homes if flow.is_exported_to(h, site.call) and not is_around(h)]
    scopes = [home for home in homes if home not in (*classes, *exporters)]
    for home in classes:
        if home is not own_class and entry.owner_of(home) is None:
            raise untraced(home.name.value)
    if not all(map(is_around, scopes)):
        raise Unported(
            "This run is outside the function or module that builds its graph",
            "the graph and its loop in one function, or the graph in a class, and port again",
        )
    for name in _names_of_the_host(site, entry):
        home = tree.home(name.value, name)
        is_seen_by_methods = own_class in classes and (name.value == "self" or home is tree.module)
        if not (is_seen_by_methods or tree.full_name(name)):
            scopes.append(home)
    if entry.batch and not _sees_the_iterator(program, site, receiver(entry.batch.assigned)):
        raise Unported(
            "This run takes a batch from an iterator that is made elsewhere",
            "the batch as an argument",
        )
    if len(exporters) == 1 and not (classes or scopes):
        return exporters[0]
    scopes += [flow.exports[home].caller.scope for home in exporters]
    if len(classes) == 1 and (not scopes or (own_class in classes and scopes == [tree.module])):
        return classes[0]
    return max(scopes, key=tree.order.__getitem__, default=tree.scope[site.call])


def _names_of_the_host(site: Site, entry: Entry) -> Iterator[cst.Name]:
    """What the expressions among its fetches read, besides the graph's values."""
    of_graph = {read.node for read in entry.roots if read.value.is_graph}
    for node in entry.expressions():
        for name in site.source.free_names(node):
            if of_graph.isdisjoint([name, site.source.tree.parent[name]]):
                yield name


def _sees_the_iterator(program: Program, site: Site, iterator: Any) -> bool:
    tree = site.source.tree
    if iterator not in tree.order or not dotted(iterator):
        return False
    root = tree.within(iterator, cst.Name)[0]
    if root.value == "self":
        return program.class_of(tree.scope[root]) is program.class_of(tree.scope[site.call])
    return tree.home(root.value, root) is tree.home(root.value, site.call)
