"""contrib.training."""

import pytest

import tfbridge.v1 as tf


def defaults():
    return tf.contrib.training.HParams(rate=0.5, n=2, on=True, kind="a", sizes=[1, 2], free=None)


def outcome(action, *arguments):
    """What changed and what came back, with types; or the built-in kind of the error."""
    hparams = defaults()
    try:
        result = getattr(hparams, action)(*arguments)
    except (ValueError, KeyError, TypeError) as error:
        return next(c.__name__ for c in type(error).__mro__ if c.__module__ == "builtins")
    before = repr(defaults().values())
    changed = [
        item for item in hparams.values().items() if f"{item[0]!r}: {item[1]!r}" not in before
    ]
    return repr([changed, "self" if result is hparams else result])


def test_parse(like_1_15):
    texts = [
        *("", "rate=1", "rate = 1e-3, n=-4,", "n=1.5", "n=", "kind=", "kind=a b=c", "kind=[a]"),
        *("on=false", "on=False,n=3", "on=0", "on=2", "on=no", "on=TRUE", "free=1", "other=1"),
        *("sizes=[3, 4 5],n=1", "sizes=[]", "sizes=3", "sizes=[1.5]", "sizes=[1", "sizes[0]=3"),
        *("n=1,n=3", "n", "=1", " n=1", "sizes=[3] ,n=1", "n=1,,", "kind=x\n"),
    ]
    like_1_15({text: outcome("parse", text) for text in texts})


@pytest.mark.parametrize("action", ["set_hparam", "get", "add_hparam"])
def test_types_are_kept(action, like_1_15):
    values = [1, 1.5, False, "b", [3], [0.5], [], (3,), None]
    names = [*defaults().values(), "other"]
    like_1_15({name: "; ".join(outcome(action, name, v) for v in values) for name in names})


def test_text_and_json(like_1_15):
    hparams = defaults().parse_json('{"rate": 2, "sizes": [5]}').override_from_dict({"n": 7})
    hparams.del_hparam("kind")
    hparams.del_hparam("absent")
    hparams.on = False
    hparams.set_model_structure("wide")
    assert ("n" in hparams, "kind" in hparams, hasattr(hparams, "kind")) == (True, False, False)
    assert hparams.get_model_structure() == "wide"
    like_1_15([str(hparams), repr(hparams), hparams.to_json(), hparams.to_json(1, None, True)])


@pytest.mark.overlay
def test_protos_are_refused():
    with pytest.raises(NotImplementedError, match="to_json"):
        tf.contrib.training.HParams(hparam_def=object())


def test_create_train_op():
    x = tf.Variable(3.0)

    def halve(pairs):
        return [(gradient / 2, variable) for gradient, variable in pairs]

    optimizer = tf.train.GradientDescentOptimizer(0.5)
    train = tf.contrib.training.create_train_op(x**2, optimizer, transform_grads_fn=halve)
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        session.run(train)
        assert session.run([x, tf.train.get_global_step()]) == [1.5, 1]
