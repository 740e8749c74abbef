"""The arithmetic of each named optimizer: that of Keras on TensorFlow 1.15.

The Keras classes have changed since, but TensorFlow's update kernels have not, so a rule calls the
kernel wherever one exists for the devices of this build.
"""

from __future__ import annotations

import functools
from typing import Any, Callable, Hashable, Mapping, NamedTuple

from tfbridge._base.types import Gradient, Tensor, Variable
from tfbridge._optimizers import kernels
from tfbridge._tf.environment import tf

Settings = Mapping[str, Any]


class RuleContext:
    """What the rules share during one step of one optimizer."""

    def __init__(
        self,
        settings: Settings,
        rate: Tensor,
        number: Tensor,
        slot: Callable[[Variable, str], Variable],
        counter: Callable[[str, float], Variable],
    ) -> None:
        self.settings = settings
        self.counter = counter
        self.slot = slot
        self._values = {**settings, "lr": rate, "number": number}
        self._shared: dict[Hashable, Tensor] = {}

    def once(self, key: Hashable, compute: Callable[[], Tensor]) -> Tensor:
        if key not in self._shared:
            self._shared[key] = compute()
        return self._shared[key]

    def get(self, name: str, like: Variable) -> Tensor:
        """A hyperparameter, `lr` or the step's `number` from 1, in the dtype of `like`."""
        value = self._values[name]
        convert = tf.constant if isinstance(value, float) else tf.cast
        return self.once((name, like.dtype), lambda: convert(value, like.dtype))

    def inputs(self, like: Variable, **names: str) -> dict[str, Tensor]:
        """Kernel arguments: the rate, and these hyperparameters under the kernel's names."""
        return {key: self.get(name, like) for key, name in {"lr": "lr", **names}.items()}

    def power(self, name: str, like: Variable) -> Tensor:
        return self.once(
            ("power", name, like.dtype), lambda: self.get(name, like) ** self.get("number", like)
        )


def as_dense(gradient: Gradient) -> Tensor:
    if isinstance(gradient, tf.IndexedSlices):
        rows = gradient.dense_shape[0]
        return tf.math.unsorted_segment_sum(gradient.values, gradient.indices, rows)
    return gradient


def summed_rows(gradient: Gradient) -> Gradient:
    """The same gradient with each row listed once."""
    if not isinstance(gradient, tf.IndexedSlices):
        return gradient
    rows, positions = tf.unique(gradient.indices)
    values = tf.math.unsorted_segment_sum(gradient.values, positions, tf.shape(rows)[0])
    return tf.IndexedSlices(values, rows, gradient.dense_shape)


def _kernel(name: str, variable: Variable, gradient: Gradient, **inputs: Tensor) -> None:
    """Run an update kernel. A sparse gradient moves only the rows that it touches."""
    is_sparse = isinstance(gradient, tf.IndexedSlices)
    gradient = summed_rows(gradient)
    op = f"ResourceSparseApply{name}" if is_sparse else f"ResourceApply{name}"
    if name in kernels.FORMULAS and kernels.is_missing_on_gpu(op):
        kernels.apply_formula(name, variable, gradient, inputs)
        return
    inputs = {k: v.handle if isinstance(v, tf.Variable) else v for k, v in inputs.items()}
    if is_sparse:
        inputs.update(grad=gradient.values, indices=gradient.indices)
    else:
        inputs.update(grad=gradient)
    getattr(tf.raw_ops, op)(var=variable.handle, **inputs)


def _decayed(average: Variable, decay: Tensor, value: Tensor) -> Tensor:
    new = decay * average + (1 - decay) * value
    average.assign(new, read_value=False)
    return new


def _sgd(update: RuleContext, variable: Variable, gradient: Gradient) -> None:
    rate = update.get("lr", variable)
    if update.settings["momentum"]:
        _kernel(
            "KerasMomentum",
            variable,
            gradient,
            accum=update.slot(variable, "momentum"),
            use_nesterov=bool(update.settings["nesterov"]),
            **update.inputs(variable, momentum="momentum"),
        )
    elif isinstance(gradient, tf.IndexedSlices):
        variable.scatter_sub(tf.IndexedSlices(rate * gradient.values, gradient.indices))
    else:
        tf.raw_ops.ResourceApplyGradientDescent(var=variable.handle, alpha=rate, delta=gradient)


def _momentum(update: RuleContext, variable: Variable, gradient: Gradient) -> None:
    """As `tf.train` has it: the momentum sums gradients, where Keras's sums whole steps."""
    _kernel(
        "Momentum",
        variable,
        gradient,
        accum=update.slot(variable, "momentum"),
        use_nesterov=bool(update.settings["nesterov"]),
        **update.inputs(variable, momentum="momentum"),
    )


def _adam(update: RuleContext, variable: Variable, gradient: Gradient) -> None:
    slots = ["m", "v", "vhat"] if update.settings["amsgrad"] else ["m", "v"]
    _kernel(
        "AdamWithAmsgrad" if update.settings["amsgrad"] else "Adam",
        variable,
        as_dense(gradient),
        beta1_power=update.power("beta_1", variable),
        beta2_power=update.power("beta_2", variable),
        **{name: update.slot(variable, name) for name in slots},
        **update.inputs(variable, beta1="beta_1", beta2="beta_2", epsilon="epsilon"),
    )


def _adamw(update: RuleContext, variable: Variable, gradient: Gradient) -> None:
    decay = update.get("weight_decay", variable) * update.get("lr", variable)
    variable.assign_sub(decay * variable, read_value=False)
    _adam(update, variable, gradient)


def _rmsprop(
    update: RuleContext, variable: Variable, gradient: Gradient, is_v1: bool = False
) -> None:
    centered = update.settings["centered"]
    squares = update.slot(variable, "rms")
    mean = {"mg": update.slot(variable, "mg")} if centered else {}
    inputs = update.inputs(variable, rho="rho", momentum="momentum", epsilon="epsilon")
    if update.settings["momentum"] or is_v1:
        name = "CenteredRMSProp" if centered else "RMSProp"
        if update.settings["momentum"]:
            momentum = update.slot(variable, "momentum")
            _kernel(name, variable, gradient, ms=squares, mom=momentum, **mean, **inputs)
        else:
            state = {"ms": squares, "mom": 0.0, **mean, **inputs}
            kernels.apply_formula(name, variable, summed_rows(gradient), state)
        return
    # Without momentum, epsilon is outside the root; the kernel has it inside.
    gradient = as_dense(gradient)
    spread = _decayed(squares, inputs["rho"], tf.square(gradient))
    if centered:
        spread -= tf.square(_decayed(mean["mg"], inputs["rho"], gradient))
    step = inputs["lr"] * gradient / (tf.sqrt(spread) + inputs["epsilon"])
    variable.assign_sub(step, read_value=False)


def _adagrad(update: RuleContext, variable: Variable, gradient: Gradient) -> None:
    squares = update.slot(variable, "accumulator")
    inputs = update.inputs(variable, epsilon="epsilon")
    _kernel("AdagradV2", variable, gradient, accum=squares, **inputs)


def _adadelta(update: RuleContext, variable: Variable, gradient: Gradient) -> None:
    _kernel(
        "Adadelta",
        variable,
        gradient,
        accum=update.slot(variable, "accum_grad"),
        accum_update=update.slot(variable, "accum_var"),
        **update.inputs(variable, rho="rho", epsilon="epsilon"),
    )


def _adamax(update: RuleContext, variable: Variable, gradient: Gradient) -> None:
    mean, peak = update.slot(variable, "m"), update.slot(variable, "v")
    inputs = update.inputs(variable, beta1="beta_1", beta2="beta_2", epsilon="epsilon")
    power = update.power("beta_1", variable)
    if not isinstance(gradient, tf.IndexedSlices):
        _kernel("AdaMax", variable, gradient, m=mean, v=peak, beta1_power=power, **inputs)
        return
    gradient = summed_rows(gradient)
    rows, values = gradient.indices, gradient.values
    new_mean = inputs["beta1"] * tf.gather(mean, rows) + (1 - inputs["beta1"]) * values
    new_peak = tf.maximum(inputs["beta2"] * tf.gather(peak, rows), tf.abs(values))
    mean.scatter_update(tf.IndexedSlices(new_mean, rows))
    peak.scatter_update(tf.IndexedSlices(new_peak, rows))
    step = inputs["lr"] / (1 - power) * new_mean / (new_peak + inputs["epsilon"])
    variable.scatter_sub(tf.IndexedSlices(step, rows))


def _nadam(update: RuleContext, variable: Variable, gradient: Gradient) -> None:
    def schedule() -> tuple[Tensor, Tensor, Tensor]:
        product = update.counter("momentum_product", 1.0)
        number, beta = update.get("number", product), update.get("beta_1", product)
        pace = update.settings["schedule_decay"]
        now, then = (beta * (1 - 0.5 * 0.96 ** (pace * (number + ahead))) for ahead in (0, 1))
        so_far = product * now
        product.assign(so_far, read_value=False)
        return now, then, so_far

    now, then, so_far = (tf.cast(v, variable.dtype) for v in update.once("schedule", schedule))
    dense = as_dense(gradient)
    mean = _decayed(update.slot(variable, "m"), update.get("beta_1", variable), dense)
    squares = _decayed(update.slot(variable, "v"), update.get("beta_2", variable), dense**2)
    direction = (1 - now) * dense / (1 - so_far) + then * mean / (1 - so_far * then)
    scale = tf.sqrt(squares / (1 - update.power("beta_2", variable)))
    step = update.get("lr", variable) * direction / (scale + update.get("epsilon", variable))
    if isinstance(gradient, tf.IndexedSlices):
        rows, _ = tf.unique(gradient.indices)
        variable.scatter_sub(tf.IndexedSlices(tf.gather(step, rows), rows))
    else:
        variable.assign_sub(step, read_value=False)


def _ftrl(update: RuleContext, variable: Variable, gradient: Gradient) -> None:
    names = {
        "l1": "l1_regularization_strength",
        "l2": "l2_regularization_strength",
        "lr_power": "learning_rate_power",
    }
    shrinks = update.settings["l2_shrinkage_regularization_strength"] > 0
    if shrinks:
        names["l2_shrinkage"] = "l2_shrinkage_regularization_strength"
    _kernel(
        "FtrlV2" if shrinks else "Ftrl",
        variable,
        gradient,
        accum=update.slot(variable, "accumulator"),
        linear=update.slot(variable, "linear"),
        **update.inputs(variable, **names),
    )


def _lion(update: RuleContext, variable: Variable, gradient: Gradient) -> None:
    gradient, mean = as_dense(gradient), update.slot(variable, "m")
    beta = update.get("beta_1", variable)
    direction = tf.sign(beta * mean + (1 - beta) * gradient)
    variable.assign_sub(update.get("lr", variable) * direction, read_value=False)
    _decayed(mean, update.get("beta_2", variable), gradient)


class Rule(NamedTuple):
    """All that defines a named optimizer. To add one, add its function and its entry in `RULES`."""

    apply: Callable[[RuleContext, Variable, Gradient], None]
    defaults: Settings
    # The slots that it keeps under these settings, each with its initial value.
    slots: Callable[[Settings], Mapping[str, float]]
    # What Keras and `tf.train` call those slots, where they have other names.
    slot_aliases: Mapping[str, str] = {}
    learning_rate: float = 0.001


def _zeros(*always: str, **if_set: str) -> Callable[[Settings], Mapping[str, float]]:
    """Slots that start at zero. Each of `if_set` is kept only with the setting that it names."""
    return lambda settings: dict.fromkeys(
        [*always, *(slot for slot, setting in if_set.items() if settings[setting])], 0.0
    )


_MOMENTS = {"beta_1": 0.9, "beta_2": 0.999, "epsilon": 1e-7}
_ADAM = Rule(
    _adam,
    {**_MOMENTS, "amsgrad": False},
    _zeros("m", "v", vhat="amsgrad"),
    {"momentums": "m", "velocities": "v", "velocity_hats": "vhat"},
)

RULES = {
    "sgd": Rule(
        _sgd,
        {"momentum": 0.0, "nesterov": False},
        _zeros(momentum="momentum"),
        {"momentums": "momentum"},
        learning_rate=0.01,
    ),
    "momentum": Rule(_momentum, {"momentum": 0.9, "nesterov": False}, _zeros("momentum")),
    "adam": _ADAM,
    "adamw": _ADAM._replace(apply=_adamw, defaults={**_ADAM.defaults, "weight_decay": 0.004}),
    "rmsprop": Rule(
        _rmsprop,
        {"rho": 0.9, "momentum": 0.0, "epsilon": 1e-7, "centered": False},
        _zeros("rms", momentum="momentum", mg="centered"),
        {"velocities": "rms", "momentums": "momentum", "average_gradients": "mg"},
    ),
    "rmsprop_v1": Rule(
        functools.partial(_rmsprop, is_v1=True),
        {"rho": 0.9, "momentum": 0.0, "epsilon": 1e-10, "centered": False},
        lambda settings: {**_zeros(momentum="momentum", mg="centered")(settings), "rms": 1.0},
    ),
    "adagrad": Rule(
        _adagrad,
        {"initial_accumulator_value": 0.1, "epsilon": 1e-7},
        lambda settings: {"accumulator": settings["initial_accumulator_value"]},
        {"accumulators": "accumulator"},
    ),
    "adadelta": Rule(
        _adadelta,
        {"rho": 0.95, "epsilon": 1e-7},
        _zeros("accum_grad", "accum_var"),
        {
            "accumulated_grads": "accum_grad",
            "accumulated_delta_vars": "accum_var",
            "accum": "accum_grad",
            "accum_update": "accum_var",
        },
    ),
    "adamax": Rule(_adamax, _MOMENTS, _zeros("m", "v"), {"u": "v"}),
    "nadam": Rule(_nadam, {**_MOMENTS, "schedule_decay": 0.004}, _zeros("m", "v")),
    "ftrl": Rule(
        _ftrl,
        {
            "learning_rate_power": -0.5,
            "initial_accumulator_value": 0.1,
            "l1_regularization_strength": 0.0,
            "l2_regularization_strength": 0.0,
            "l2_shrinkage_regularization_strength": 0.0,
        },
        lambda settings: {"accumulator": settings["initial_accumulator_value"], "linear": 0.0},
        {"accumulators": "accumulator", "linears": "linear", "accum": "accumulator"},
    ),
    "lion": Rule(_lion, {"beta_1": 0.9, "beta_2": 0.99}, _zeros("m"), {"momentums": "m"}),
}
