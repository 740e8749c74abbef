"""A lookup table that already has its entries is left alone, and a faulty one is reported."""

import pytest
import tensorflow as tf

from tfbridge import LoopSession

v1 = tf.compat.v1


def table_of(keys, values):
    return v1.lookup.StaticHashTable(v1.lookup.KeyValueTensorInitializer(keys, values), -1)


def test_a_table_that_the_user_filled_keeps_its_entries():
    with tf.Graph().as_default() as graph:
        keys = v1.placeholder_with_default(["a", "b"], [2])
        found = table_of(keys, [1, 2]).lookup(tf.constant(["a", "d"]))
        with v1.Session() as session:
            session.run(v1.tables_initializer(), {keys: ["c", "d"]})
            graph.finalize()
            with LoopSession(session=session) as loop:
                assert loop.run(found).tolist() == [-1, 2]
            assert graph.finalized


def test_a_table_with_two_values_for_one_key_is_refused():
    with tf.Graph().as_default():
        found = table_of(["a", "b", "a"], [1, 2, 3]).lookup(tf.constant(["a"]))
        with LoopSession() as loop, pytest.raises(tf.errors.FailedPreconditionError):
            loop.run(found)
