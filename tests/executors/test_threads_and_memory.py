import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import tensorflow as tf

from tfbridge import LoopSession

from support import close_to, column, mode_context, sgd, unit_layer, unit_model, weight_of

ONE, ZERO = column(1), column(0)


def test_one_loop_from_several_threads(make_loop):
    model = unit_model()
    loop = make_loop(model, "mse", sgd(0.01))
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: loop.train_step(ONE, ZERO), range(40)))
        assert pool.submit(weight_of, model).result() == close_to(0.98**40)
    losses = {result.step: result.loss for result in results}
    assert [losses[n + 1] for n in range(40)] == close_to([0.98 ** (2 * n) for n in range(40)])


def test_a_loop_in_each_thread(make_loop):
    loops = [make_loop(unit_model(weight), "mse", sgd()) for weight in (1.0, 2.0, 3.0)]

    def train(loop):
        return [loop.train_step(ONE, ZERO).loss for _ in range(5)][-1]

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(train, loops)) == close_to([(w * 0.8**4) ** 2 for w in (1, 2, 3)])


class Subclassed(tf.keras.Model):
    """Keras itself never lets go of a functional model's weights on some versions."""

    def __init__(self):
        super().__init__()
        self.scale = unit_layer()

    def call(self, x):
        return self.scale(x)


def test_a_closed_loop_lets_go_of_the_model_the_batch_and_the_graph(mode):
    def train():
        with mode_context(mode):
            model, x = Subclassed(), column(1)
            with LoopSession(model, "mse", "adam", mode=mode) as loop:
                loop.train_step(x, ZERO)
                held = [model, model.weights[0], x]
                held += [loop.session] if loop.session else []
                return loop, [weakref.ref(value) for value in held]

    loop, references = train()
    stats = loop.stats
    gc.collect()
    assert [reference() for reference in references] == [None] * len(references)
    assert stats.traces == (mode != "eager")


def test_an_open_loop_keeps_no_batch(loop):
    total, x = loop.function(tf.reduce_sum), np.ones(3)
    reference = weakref.ref(x)
    assert total(x) == 3
    del x
    gc.collect()
    assert reference() is None
