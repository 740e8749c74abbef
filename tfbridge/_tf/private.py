"""Every name that the package takes from TensorFlow's private modules, outside `_v1`.

Write `private.ResourceVariable`. A name is looked up at its first use and then kept, so importing
this module does not import TensorFlow. One test resolves the whole table.
"""

from __future__ import annotations

import functools
import importlib
from typing import Any, NamedTuple

from tfbridge._tf.environment import load_tensorflow, release, tensorflow_version
from tfbridge.errors import UnsupportedError


class PrivateName(NamedTuple):
    # The places to try, in turn, each as "module" or "module:attribute".
    places: str
    # The first release that has it, and the first that no longer does.
    since: tuple[int, int] = (1, 15)
    before: tuple[int, int] = (99, 0)

    def is_expected(self) -> bool:
        return self.since <= release() < self.before


# An entry is a module where one of its attributes is patched, or differs between releases.
NAMES = {
    "autograph_config": PrivateName("python.autograph.core.config"),
    "BaseSession": PrivateName("python.client.session:BaseSession"),
    "CallableOptions": PrivateName("core.protobuf.config_pb2:CallableOptions"),
    "CapturableResource": PrivateName(
        "python.trackable.resource:CapturableResource "
        "python.training.tracking.tracking:CapturableResource"
    ),
    "CheckpointState": PrivateName("python.training.checkpoint_state_pb2:CheckpointState"),
    "ConcreteFunction": PrivateName("python.eager.function:ConcreteFunction"),
    "Context": PrivateName("python.eager.context:Context"),
    "context": PrivateName("python.eager.context:context"),
    "control_flow_graphs": PrivateName("python.ops.control_flow_v2_func_graphs"),
    "control_flow_util": PrivateName("python.ops.control_flow_util"),
    "CoreTensor": PrivateName("python.types.core:Tensor", since=(2, 3)),
    "distribution_context": PrivateName(
        "python.distribute.distribution_strategy_context python.distribute.distribute_lib"
    ),
    "eager_mode": PrivateName("python.eager.context:eager_mode"),
    "EagerIterator": PrivateName(
        "python.data.ops.iterator_ops:OwnedIterator python.data.ops.iterator_ops:IteratorV2"
    ),
    "EagerTensor": PrivateName("python.framework.ops:EagerTensor"),
    "FetchMapper": PrivateName("python.client.session:_FetchMapper"),
    "full_types": PrivateName("core.framework.full_type_pb2", since=(2, 6)),
    "Function": PrivateName("python.eager.def_function:Function"),
    "gradient_registry": PrivateName("python.framework.ops:_gradient_registry._registry"),
    "gradients_util": PrivateName("python.ops.gradients_util"),
    "imperative_grad": PrivateName("python.eager.imperative_grad"),
    "kernels_for_op": PrivateName("python.framework.kernels:get_registered_kernels_for_op"),
    "no_tape_is_recording": PrivateName(
        "python.pywrap_tensorflow:TFE_Py_TapeSetIsEmpty", before=(2, 0)
    ),
    "op_callbacks": PrivateName("python.framework.op_callbacks"),
    "op_def_registry": PrivateName("python.framework.op_def_registry"),
    "ops": PrivateName("python.framework.ops"),
    "quick_execute": PrivateName("python.eager.execute:quick_execute"),
    "random_ops": PrivateName("python.ops.gen_random_ops"),
    "random_seed": PrivateName("python.framework.random_seed"),
    "record_gradient": PrivateName("python.eager.execute:record_gradient"),
    "ResourceVariable": PrivateName("python.ops.resource_variable_ops:ResourceVariable"),
    "rnn": PrivateName("python.ops.rnn"),
    "SessionInterface": PrivateName("python.client.session:SessionInterface"),
    "should_record": PrivateName(
        "python.eager.record:should_record_backprop python.eager.tape:should_record_backprop "
        "python.eager.tape:should_record"
    ),
    "stateless_random_ops": PrivateName("python.ops.gen_stateless_random_ops"),
    "stateless_random_ops_v2": PrivateName("python.ops.gen_stateless_random_ops_v2", since=(2, 4)),
    "TrackableObjectGraph": PrivateName(
        "core.protobuf.trackable_object_graph_pb2:TrackableObjectGraph"
    ),
}


def resolve(name: str) -> Any:
    load_tensorflow()
    places = NAMES[name].places.split()
    for place in places:
        module, _, path = place.partition(":")
        try:
            home = importlib.import_module(f"tensorflow.{module}")
            return functools.reduce(getattr, path.split(".") if path else (), home)
        except (ImportError, AttributeError):
            continue
    raise UnsupportedError(
        f"TensorFlow {tensorflow_version()} has no tensorflow.{places[0].replace(':', '.')}, which "
        "tfbridge needs. Upgrade tfbridge, or use an earlier TensorFlow."
    )


def __getattr__(name: str) -> Any:
    if name not in NAMES:
        raise AttributeError(f"{name!r} is not in the table of private names.")
    value = globals()[name] = resolve(name)
    return value
