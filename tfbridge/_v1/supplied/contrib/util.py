"""`tf.contrib.util`: older names of functions that TensorFlow still has."""

from tfbridge._tf.environment import tf
from tfbridge._v1.upstream import upstream

__all__ = [
    "constant_value",
    "make_ndarray",
    "make_tensor_proto",
    "ops_used_by_graph_def",
    "stripped_op_list_for_graph",
]

constant_value = tf.get_static_value
make_ndarray = tf.make_ndarray
make_tensor_proto = tf.make_tensor_proto

_meta_graph = upstream("python.framework.meta_graph")
ops_used_by_graph_def = _meta_graph.ops_used_by_graph_def
stripped_op_list_for_graph = _meta_graph.stripped_op_list_for_graph
