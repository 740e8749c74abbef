"""loop.step: minimize, gradients and what gets trained."""

import numpy as np
import pytest
import tensorflow as tf

import tfbridge

from support import close_to, column, sgd, unit_model, warnings_seen, weight_of

ONE = column(1)


def test_chained_models_train_each_on_its_own_loss_and_eval_changes_nothing(make_loop):
    first, second, loop = unit_model(), unit_model(2.0), make_loop()
    slow, fast = sgd(0.01), tf.keras.optimizers.SGD(0.1)

    @loop.step
    def chained(step, x):
        middle = first(x, training=step.training)
        loss1, loss2 = tf.reduce_mean(middle**2), tf.reduce_mean(second(middle) ** 2)
        step.minimize(loss1, slow, first)
        step.minimize(loss2, fast, second)
        return {"loss": loss1 + loss2, "loss1": loss1, "training": step.training}

    assert dict(chained.eval(ONE)) == {"loss": 5, "loss1": 1, "training": False}
    assert (weight_of(first), weight_of(second)) == (1, 2)
    assert dict(chained.train(ONE)) == {"loss": 5, "loss1": 1, "training": True}
    assert [weight_of(first), weight_of(second)] == close_to([0.98, 1.6])


def test_later_lines_see_the_update(loop):
    weight, optimizer = tf.Variable(1.0), sgd()

    @loop.step
    def twice(step):
        before = weight**2
        step.minimize(before, optimizer, weight)
        step.minimize(weight**2, optimizer, weight)
        return {"loss": before, "after": weight * 1}

    assert dict(twice.train()) == {"loss": 1, "after": close_to(0.64)}
    assert twice.train().loss == close_to(0.64**2)
    assert loop.run(weight) == close_to(0.64**2)


def test_the_loss_never_includes_the_update(loop):
    weight, optimizer = tf.Variable(np.ones(2000, np.float32)), sgd(1.0)

    @loop.step
    def descend(step):
        step.minimize(tf.reduce_sum(weight), optimizer, weight)
        return tf.reduce_mean(weight)

    @loop.step
    def report_first(step):
        loss = tf.reduce_mean(weight)
        step.minimize(tf.reduce_sum(weight), optimizer, weight)
        return loss

    assert [report_first.train().loss for _ in range(100)] == list(range(1, -99, -1))
    assert descend.train().loss == -100


def test_a_vector_loss_is_averaged(loop):
    weight = tf.Variable(1.0)

    @loop.step
    def fit(step, x):
        losses = weight * x
        step.minimize(losses, "sgd", weight)
        return losses

    assert fit.train([1.0, 3.0]).loss == 2
    assert loop.run(weight) == close_to(1 - 0.01 * 2)


def test_an_update_under_a_tensor_condition(loop):
    weight, optimizer = tf.Variable(1.0), sgd()

    @loop.step
    def every_other(step, number):
        loss = weight**2
        if number % 2 == 0:
            step.minimize(loss, optimizer, weight)
        return loss

    assert [every_other.train(n).loss for n in range(4)] == close_to([1, 0.64, 0.64, 0.4096])


def test_a_loss_made_partly_inside_a_branch_gets_its_whole_gradient(loop):
    weight, optimizer = tf.Variable(1.0), sgd()

    @loop.step
    def penalized(step, strength):
        error = weight**2
        if strength > 0:
            step.minimize(error + strength * weight, optimizer, weight)

    penalized.train(3.0)
    assert loop.run(weight) == close_to(1 - 0.1 * (2 + 3))


def test_updates_in_a_tensor_loop(loop):
    weight, optimizer = tf.Variable(1.0), sgd()

    @loop.step
    def repeat(step, times):
        for _ in range(times):
            step.minimize(weight**2, optimizer, weight)
        return weight * 1

    assert repeat.train(3).loss == close_to(0.512)


@pytest.mark.parametrize("source", ["array", "number", "constant"])
def test_second_derivative_through_a_tensor_loop(loop, source):
    @loop.step
    def cube(step, x, n):
        if source == "constant":
            x = tf.constant(2.0)
        y = tf.constant(1.0)
        for _ in tf.range(n):
            y = y * x
        slope = step.gradients(y, x)
        return {"loss": y, "slope": slope, "curve": step.gradients(slope, x)}

    given = np.float32(2) if source == "array" else 2.0
    assert dict(cube.eval(given, 3)) == {"loss": 8, "slope": 12, "curve": 12}


def test_a_gradient_penalty_trains_through_points_made_in_the_step(loop):
    weight, optimizer = tf.Variable(3.0), sgd()

    @loop.step
    def penalize(step):
        x = tf.linspace(1.0, 1.0, 2)
        loss = tf.reduce_mean(step.gradients(weight * x + x**2, x) ** 2)
        step.minimize(loss, optimizer, weight)
        return loss

    assert [penalize.train().loss for _ in range(2)] == close_to([25, 16])


def test_a_derivative_without_a_path_is_an_error_unless_it_is_rightly_zero(loop):
    line = loop.step(lambda step, x: step.gradients(step.gradients(3 * x, x), x))
    assert line.eval([1.0]).loss == 0
    with pytest.raises(tfbridge.TfBridgeError, match="no differentiable path"):
        loop.step(lambda step, x: step.gradients(x**2, x[:1])).eval([1.0, 2.0])
    allowed = loop.step(lambda step, x: step.gradients(x**2, x[:1], unconnected="zero"))
    assert allowed.eval([1.0, 2.0]).loss == 0


def test_a_variable_without_a_gradient_gets_one_warning_and_none_at_all_is_an_error(loop):
    a, b, optimizer = tf.Variable(1.0, name="alpha"), tf.Variable(1.0, name="beta"), sgd()
    partly = loop.step(lambda step: step.minimize(a**2, optimizer, [a, b]))
    with warnings_seen() as seen:
        partly.train()
        assert loop.run([a, b]) == close_to([0.8, 1])
        partly.train()
    assert len(seen) == 1
    assert "beta" in seen[0]
    assert "alpha" not in seen[0]
    with pytest.raises(tfbridge.TfBridgeError, match=r"no gradient for any.*beta"):
        loop.step(lambda step: step.minimize(a**2, optimizer, b)).train()


def test_an_empty_or_untrainable_target_is_an_error(loop):
    data = loop.variable(1.0)
    for target in ([], data, tf.Module()):
        with pytest.raises(tfbridge.TfBridgeError, match="no trainable variables"):
            loop.step(lambda step, target: step.minimize(data * 1, "sgd", target)).train(target)


class Holder(tf.Module):
    def __init__(self):
        super().__init__()
        self.parts = {"model": [unit_model()]}

    def __call__(self, x):
        return self.parts["model"][0](x)


class Scaled(tf.keras.Model):
    def __init__(self):
        super().__init__()
        self.scale = tf.Variable(1.0)

    def call(self, x):
        return self.scale * x


class HoldsAModule(tf.keras.Model):
    def __init__(self):
        super().__init__()
        self.inner = Holder()

    def call(self, x):
        return self.inner(x)


@pytest.mark.parametrize("kind", [Holder, Scaled, HoldsAModule])
@pytest.mark.parametrize(
    "optimizer", [sgd, lambda: tf.keras.optimizers.SGD(0.1)], ids=["name", "object"]
)
def test_variables_are_found_across_modules_and_keras(make_loop, kind, optimizer):
    loop = make_loop(kind(), "mse", optimizer())
    assert [loop.train_step(ONE, column(0)).loss for _ in range(2)] == close_to([1, 0.64])


def test_each_optimizer_given_to_one_step_has_its_own_state(make_loop):
    model, loop = unit_model(0.0), make_loop()

    @loop.step
    def descend(step, optimizer):
        step.minimize(model(tf.ones((1, 1))), optimizer, model)

    first, second = (tf.keras.optimizers.SGD(0.1, momentum=0.5) for _ in range(2))
    for optimizer in (first, second, first):
        descend.train(optimizer)
    assert weight_of(model) == close_to(-0.1 - 0.1 - 0.15)


def test_variables_made_on_the_first_call_last(loop):
    state = {}

    @loop.step
    def lazy(step):
        if not state:
            state["weight"] = tf.Variable(tf.ones(()))
        step.minimize(state["weight"] ** 2, "sgd", state["weight"])
        return state["weight"] * 1

    assert [lazy.train().loss for _ in range(2)] == close_to([0.98, 0.98**2])


def test_a_layer_made_in_every_call_is_an_error(make_loop):
    loop = make_loop()

    @loop.step
    def forgetful(step, x):
        layer = tf.keras.layers.Dense(1)
        step.minimize(layer(x), "sgd", layer)

    with pytest.raises(tfbridge.TfBridgeError, match="makes new variables"):
        [forgetful.train(ONE) for _ in range(2)]


def test_a_step_must_return_its_loss_or_a_dict_and_is_then_not_applied(loop):
    weight = tf.Variable(1.0)

    @loop.step
    def pair(step):
        step.minimize(weight**2, "sgd", weight)
        return weight * 1, weight * 2

    with pytest.raises(tfbridge.TfBridgeError, match="not a tuple"):
        pair.train()
    with pytest.raises(TypeError, match=r"pair\.train"):
        pair()
    assert loop.run(weight) == 1


def test_an_op_with_several_lists_of_results(make_loop):
    feature = {"a": tf.io.FixedLenFeature([], tf.int64, default_value=7)}
    parse = make_loop().function(lambda records: tf.io.parse_example(records, feature)["a"])
    assert parse([b""]) == [7]
