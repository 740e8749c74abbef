"""The distributions and bijectors that come from tensorflow-probability."""

import importlib

import numpy as np
import pytest
from conftest import TF1

import tfbridge.v1 as tf
from tfbridge._v1.catalog import supplied_names
from tfbridge.errors import UnsupportedArgumentError

LOC, SCALE, POINT = [0.5, -1.0], [0.7, 2.0], [0.2, 0.6]
TRIL = [[1.0, 0.0], [0.5, 2.0]]


def is_importable():
    try:
        return TF1 or bool(importlib.import_module("tensorflow_probability"))
    except ImportError:
        return False


@pytest.fixture
def d():
    if not is_importable():
        pytest.skip("tensorflow-probability cannot be imported; the tfkeras environment runs this")
    return tf.contrib.distributions


def evaluated(values):
    with tf.Session() as session:
        for variable in tf.global_variables():
            size = variable.shape.num_elements()
            variable.load(np.sin(np.arange(size) + 1.0).reshape(variable.shape), session)
        return session.run(values)


def test_densities(d, like_1_15):
    normal, choice, counts = d.Normal(LOC, SCALE), d.Categorical([0.3, -0.2]), [1.0, 3.0]
    exp, simplex = d.bijectors.Exp(), [0.25, 0.75]
    cases = [
        (d.BatchReshape(normal, [1, 2]), [POINT]),
        (d.Binomial(4.0, LOC), counts),
        (d.Cauchy(LOC, SCALE), POINT),
        (d.Chi2(SCALE), POINT),
        (d.Deterministic([0.2, 0.2], 0.5), POINT),
        (d.ExpRelaxedOneHotCategorical(0.5, LOC, None, tf.float32), np.log(np.float32(simplex))),
        (d.Geometric(None, POINT, False, True, "g"), counts),
        (d.HalfNormal(SCALE), POINT),
        (d.Independent(d.Bernoulli(LOC), 1, False, "i"), [1, 0]),
        (d.InverseGamma(SCALE, rate=3.0), POINT),
        (d.Kumaraswamy(SCALE, 3.0), POINT),
        (d.Logistic(LOC, SCALE), POINT),
        (d.Mixture(choice, [d.Normal(0.0, 1.0), d.Laplace(1.0, 2.0)], use_static_graph=True), 0.3),
        (d.MixtureSameFamily(choice, normal), POINT),
        (d.MultivariateNormalDiag(LOC, SCALE, 0.5), POINT),
        (d.MultivariateNormalDiag(LOC, scale_identity_multiplier=[1.0, 2.0, 3.0]), [POINT]),
        (d.MultivariateNormalDiagWithSoftplusScale(LOC, LOC), POINT),
        (d.MultivariateNormalFullCovariance(LOC, [[2.0, 0.5], [0.5, 1.0]]), POINT),
        (d.MultivariateNormalTriL(LOC, TRIL), POINT),
        (d.NegativeBinomial(3.0, LOC), counts),
        (d.OneHotCategorical(probs=simplex), [0, 1]),
        (d.Poisson(None, LOC), counts),
        (d.QuantizedDistribution(normal, -2.0, 3.0), counts),
        (d.RelaxedBernoulli(0.5, LOC), POINT),
        (d.RelaxedOneHotCategorical(0.5, probs=simplex), simplex),
        (d.SinhArcsinh(LOC, SCALE, 0.3, 1.5), POINT),
        (d.TransformedDistribution(normal, exp), POINT),
        (d.TransformedDistribution(d.Normal(0.0, 1.0), exp, [3], [2]), [POINT] * 3),
        (d.VectorDeterministic(POINT), POINT),
    ]
    names = {type(distribution).__name__ for distribution, _ in cases}
    assert names == set(supplied_names("contrib.distributions")) - {"percentile"}
    values = [distribution.log_prob(point) for distribution, point in cases]
    shapes = [cases[i][0].sample(4).shape.as_list() for i in (8, 12, 13, 14, 24, 27)]
    like_1_15([shapes, evaluated(values)], atol=1e-5)


def test_divergences_gradients_and_properties(d, like_1_15):
    loc = tf.constant(LOC)
    first, second = d.MultivariateNormalDiag(loc, SCALE), d.MultivariateNormalTriL(POINT, TRIL)
    divergence = tf.distributions.kl_divergence(first, second)
    one_hot = d.OneHotCategorical(LOC)
    values = [divergence, tf.gradients(divergence, loc), tf.gradients(first.sample(), loc)]
    values += [first.entropy(), first.stddev(), second.covariance(), one_hot.probs]
    values += [first.copy(loc=POINT).mean(), d.kl_divergence(one_hot, d.OneHotCategorical(POINT))]
    numbers = tf.constant([4.0, 1.0, 3.0, 2.0])
    values += [d.percentile(numbers, 50.0, None, way) for way in (None, "lower", "higher")]
    like_1_15(evaluated(values), atol=1e-5)


def test_bijectors(d, like_1_15):
    b = d.bijectors
    cases = [
        b.Affine(LOC, 0.5, SCALE),
        b.Affine(LOC, 0.5, scale_tril=TRIL),
        b.Affine(scale_identity_multiplier=3.0),
        b.AffineScalar(1.0, 2.0),
        b.Chain([b.Exp(), b.Softplus(2.0, False, "s")], False, "c"),
        b.Invert(b.Sigmoid(False, "s"), False, "i"),
        b.Permute([1, 0], False, "p"),
        b.PowerTransform(0.5, False, "p"),
        b.Reshape([2, 1], [2]),
        b.Identity(),
        b.Softsign(),
        b.Square(),
    ]
    x = tf.constant([POINT])
    values = [
        [case.forward(x), tf.reshape(case.forward_log_det_jacobian(x, 1), [])] for case in cases
    ]
    values += [b.FillTriangular().forward([1.0, 2.0, 3.0]), b.CholeskyOuterProduct().forward(TRIL)]
    values.append(b.AbsoluteValue().forward(LOC))
    like_1_15(evaluated(values), atol=1e-5)


@pytest.mark.keras
def test_flows_have_the_variables_of_1_15(d, like_1_15):
    b, x = d.bijectors, tf.constant([POINT])
    masked = b.MaskedAutoregressiveFlow(b.masked_autoregressive_default_template([4]))
    coupling = b.RealNVP(1, b.real_nvp_default_template([3]))
    values = [masked.inverse(x), coupling.forward(x)]
    like_1_15([[variable.name for variable in tf.global_variables()], evaluated(values)], atol=1e-5)


@pytest.mark.overlay
def test_what_cannot_be_translated_is_refused(d):
    class Own(tf.distributions.Normal):
        pass

    with pytest.raises(UnsupportedArgumentError, match="Own"):
        d.Independent(Own(LOC, SCALE))
    with pytest.raises(UnsupportedArgumentError, match="dtype"):
        d.RelaxedOneHotCategorical(0.5, LOC, dtype=tf.float64)


def test_without_the_package_the_error_gives_the_command():
    if is_importable():
        pytest.skip("tensorflow-probability is installed")
    assert not hasattr(tf.contrib.distributions, "MultivariateNormalDiag")
    with pytest.raises(ImportError, match="pip install tensorflow-probability"):
        exec("from tfbridge.v1.contrib.distributions import MultivariateNormalDiag", {})
