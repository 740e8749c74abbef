"""The graph's collections: of variables, of losses, of summaries, and the user's own."""

from __future__ import annotations

import functools
from typing import Any

import libcst as cst

from tfbridge._port.graph.units import Role
from tfbridge._port.porting import Porting
from tfbridge._port.rewrites.calls import Unported, is_none
from tfbridge._port.rewrites.sessions import NO_GRAPH, collection_key
from tfbridge._port.rewrites.variable_names import name_in_the_store, port_tests_of_names
from tfbridge._port.source import Source
from tfbridge._port.state.graphs import store_at
from tfbridge._port.state.holders import Holders
from tfbridge._port.watching import facts
from tfbridge._source.tree import argument, text_of

_SUMMARIES = "summary.scalar summary.histogram summary.image"
_TOTAL = "losses.get_total_loss"
_REGULARIZATION = f"losses.get_regularization_losses losses.get_regularization_loss {_TOTAL}"
_BY_NAME = {
    "trainable_variables": "TRAINABLE_VARIABLES",
    "global_variables": "GLOBAL_VARIABLES",
    "all_variables": "GLOBAL_VARIABLES",
}
_UNSEEN = "The run did not show which variables this means", "a list of them"


def find_lists(porting: Porting) -> None:
    """What the graph's code adds to a collection goes to a list that each step starts anew."""
    _find_summaries(porting)
    program = porting.program
    for source, call in program.calls("add_to_collection get_collection"):
        key = collection_key(program, call)
        key = "'losses'" if key == "LOSSES" else key
        is_adding = source.tree.tf_name(call) == "add_to_collection"
        if key.startswith("'") and not is_adding and _is_joined_at_making(porting, call):
            porting.joined.add(call)
            source.dropped.add(call.args[0])
        elif key.startswith("'") and (is_adding or len(call.args) == 1):
            name = porting.needs[call] = key.strip("'")
            source.dropped.add(call.args[0])
            if is_adding:
                source.out.replace(call, functools.partial(_appended, source, name, call))
            else:
                porting.gatherers.add(call)
                source.out.replace(call, f"list({source.shared_name(name)})")
    for _, call in program.calls(_TOTAL):
        porting.needs[call] = "losses"
        porting.gatherers.add(call)
    # Each loss of `tf.losses` puts itself into the collection of that name.
    is_gathered = any(porting.needs[call] == "losses" for call in porting.gatherers)
    for call, conversion in porting.conversions.items() if is_gathered else ():
        if "losses." in conversion.name and "loss_collection" not in conversion.given:
            source, porting.needs[call] = conversion.source, "losses"
            function, name = source.spelled("helpers.added_to"), source.shared_name("losses")
            source.out.wrap(call, f"{function}({name}, {{}})".format)


def _is_joined_at_making(porting: Porting, call: cst.Call) -> bool:
    """Whether `collections=` may have filled the collection that this call asks for."""
    program = porting.program
    makers = program.calls("Variable get_variable")
    if not any(argument(maker, "collections") for _, maker in makers):
        return False
    seen = program.of(call).seen(call)
    return seen.is_all(facts.VARIABLE) or not seen.kind


def _appended(source: Source, name: str, call: cst.Call) -> str:
    return f"{source.shared_name(name)}.append({source.out.text(argument(call, 'value', 1))})"


def _find_summaries(porting: Porting) -> None:
    program, merges = porting.program, list(porting.program.calls("summary.merge_all"))
    for source, call in merges:
        porting.needs[call] = "summaries"
        porting.gatherers.add(call)
        source.out.replace(call, source.shared_name("summaries"))
    for source, call in program.calls(_SUMMARIES):
        _keep_tag(porting, call)
        if merges and call in porting.conversions:
            porting.needs[call] = "summaries"
            porting.conversions[call].additions["into"] = source.shared_name("summaries")
    for source, call in program.calls("summary.FileWriter"):
        if argument(call, "graph", 1):
            source.notes.append(source.remark(call, NO_GRAPH))
    for source, call in program.method_calls(facts.WRITER, "add_summary"):
        source.out.replace(call, functools.partial(_written, porting, call))
        if argument(call, "global_step", 1) is None:
            source.leave(call, "A summary needs a step in TensorFlow 2", "the step's number")


def _keep_tag(porting: Porting, call: cst.Call) -> None:
    """Outside the user's functions the name scopes go, so the tag itself must have them."""
    conversion, source = porting.conversions.get(call), porting.program.of(call)
    name = conversion.given["name"] if conversion else None
    if name and any(n.attr.value == "name" for n in source.tree.within(name, cst.Attribute)):
        text = "This tag is made from a name, and names have no scopes or numbers now."
        source.notes.append(source.remark(call, text))
    scopes = {execution.name_scope for execution in source.executions(call)}
    is_around = any(isinstance(node, cst.With) for node in source.tree.around(call))
    if conversion and is_around and len(scopes) == 1 and text_of(conversion.given["name"]):
        porting.tags[call] = f"{scopes.pop()}/{text_of(conversion.given['name'])}".lstrip("/")


def _written(porting: Porting, call: Any) -> str:
    source = porting.program.of(call)
    given = call.func.value, argument(call, "summary", 0), argument(call, "global_step", 1)
    texts = ", ".join(source.out.text(node) for node in given if node is not None)
    return f"{source.spelled('helpers.write_summary')}({texts})"


def regularization_calls(porting: Porting) -> list[cst.Call]:
    program = porting.program
    listed = [
        c
        for _, c in program.calls("get_collection")
        if collection_key(program, c) == "REGULARIZATION_LOSSES"
    ]
    return [*listed, *(call for _, call in program.calls(_REGULARIZATION))]


def port_collections(porting: Porting, holders: Holders) -> None:
    program = porting.program
    for call, tag in porting.tags.items():
        if porting.flow.unit_of(call):
            porting.conversions[call].overrides["name"] = program.of(call).literal(tag)
    for source, call in program.calls(f"get_collection {' '.join(_BY_NAME)}"):
        key = _BY_NAME.get(source.tree.tf_name(call)) or collection_key(program, call)
        if key in _BY_NAME.values() and not source.is_dropped(call):
            with porting.leaving(call):
                _port_variables(porting, holders, call, key == "TRAINABLE_VARIABLES")
    port_tests_of_names(porting, holders)
    for call in porting.joined:
        with porting.leaving(call):
            if holders.uses_store:
                raise Unported("Variables do not join collections any more", "a list of them")
            _port_variables(porting, holders, call, False)
    for call in regularization_calls(porting):
        with porting.leaving(call):
            _port_regularization(porting, holders, call)


def _port_variables(
    porting: Porting, holders: Holders, call: cst.Call, are_trainable: bool
) -> None:
    source, unit = porting.program.of(call), porting.flow.unit_of(call)
    scope = argument(call, "scope", int(source.tree.tf_name(call) == "get_collection"))
    source.out.replace(call, list_of(porting, holders, call, scope, are_trainable))
    # A list that is picked from it by names becomes one of the objects that have those variables.
    readers = [unit] if unit else []
    for each in readers:
        for value in each.values if each.assigned is not None and each.role is Role.HOST else ():
            readers += [
                other for other in porting.flow.units if any(r.value is value for r in other.reads)
            ]
    for reader in dict.fromkeys(readers):
        picks = isinstance(reader.assigned, cst.ListComp) and reader.assigned.for_in.ifs
        if picks and source.seen(reader.assigned).is_all(facts.VARIABLE):
            _port_picked(porting, holders, reader.assigned)


def _port_picked(porting: Porting, holders: Holders, node: Any) -> None:
    source = porting.program.of(node)
    if not holders.uses_store:
        for test in node.for_in.ifs:
            _check_choice(porting, test)
        source.out.replace(node, list_of(porting, holders, node))
        source.dropped.add(node)
        return
    for name in source.tree.within(node, cst.Attribute):
        if name.attr.value == "name":
            source.out.replace(name, functools.partial(name_in_the_store, porting, name))


def _check_choice(porting: Porting, node: Any) -> None:
    """The port lists the variables that the run chose, so no other run may choose others."""
    if porting.program.may_vary(node):
        raise Unported(
            "A setting chooses these variables by their names, which they no longer have",
            "a dict from each choice to its list of variables",
        )


def list_of(
    porting: Porting,
    holders: Holders,
    node: Any,
    scope: Any = None,
    are_trainable: bool = True,
    is_early: bool = True,
) -> Any:
    """The text, or a function that gives it, for the list of variables that this node gave."""
    source = porting.program.of(node)
    results = source.facts.values.get(source.number(node)) or [
        e.result for e in source.executions(node)
    ]
    if not results:
        raise Unported(*_UNSEEN)
    wanted = {key for seen in results for key in seen.variables()}
    found = holders.covering(node, wanted)
    trainable = porting.program.facts.trainable
    for holder in found:
        own = [
            {k for k in each if k in trainable or not are_trainable} for each in holder.variables
        ]
        if any(each & wanted and not each <= wanted for each in own) or any(
            all(not each.intersection(seen.variables()) for each in own) for seen in results
        ):
            raise Unported(
                f"This takes only some variables of `{holder.name()}`, or not always",
                "a list of them",
            )
    is_lazy = any(holder.is_lazy for holder in found)
    found = holders.by_objects(node, found)
    names = [holder.name() for holder in found]
    has_stored = holders.uses_store
    if is_lazy or has_stored:
        porting.needs_variables_early = True
        _follow_the_makers(porting, node)
    if scope is not None and not has_stored:
        _check_choice(porting, scope)
        source.dropped.add(scope)

    def text() -> str:
        out, column = source.out, source.tree.span(node)[0][1]
        part = f".under({'' if is_none(scope) else out.text(scope)})"
        items = [*names, *([store_at(porting, node) + part] if has_stored else [])]
        if all(holder.kind == facts.VARIABLE for holder in found) and not has_stored:
            return out.bracketed("[", items, "]", out.indent_of(node), column)
        function = source.spelled(
            "helpers.trainable_variables" if are_trainable else "helpers.all_variables"
        )
        return out.bracketed(f"{function}(", items, ")", out.indent_of(node), column)

    return text if is_early else text()


def _follow_the_makers(porting: Porting, node: Any) -> None:
    """The variables are made after the last layer. Code that asks sooner has to ask in the step."""
    unit = porting.flow.unit_of(node)
    if unit and any(m.scope is unit.scope and m.position > unit.position for m in porting.makers):
        porting.flow.promote([unit])


def _port_regularization(porting: Porting, holders: Holders, call: cst.Call) -> None:
    source = porting.program.of(call)
    if len(call.args) > int(source.tree.tf_name(call) == "get_collection"):
        raise Unported("This takes the losses of one scope", "the `losses` of that scope's layers")
    names = [holder.name() for holder in holders.visible_from(call) if holder.is_lazy]
    if holders.regularized:
        names += [each.name() for each in holders.covering(call, holders.regularized)]
    names += [f"{store_at(porting, call)}.under()"] if holders.uses_store else []
    losses = f"{source.spelled('helpers.regularization_losses')}({', '.join(names)})"
    is_sum = source.tree.tf_name(call).endswith("loss")
    if porting.program.is_call_of(call, _TOTAL):
        losses = f"{source.shared_name('losses')} + {losses}"
    source.out.replace(call, f"sum({losses}, tf.zeros(()))" if is_sum else losses)
    porting.needs_variables_early = True
