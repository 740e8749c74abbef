"""Optimizers and learning-rate schedules."""

from __future__ import annotations

from tfbridge._port.tables.row import OPTIMIZER, SCHEDULE, Row

_SCHEDULES = "keras.optimizers.schedules"
_DECAY = "learning_rate>initial_learning_rate @global_step decay_steps"


def _optimizer(old: str, name: str, parameters: str, **defaults: str) -> Row:
    return Row(
        f"train.{old}Optimizer",
        f"learning_rate {parameters}",
        "tfbridge.Optimizer",
        OPTIMIZER,
        defaults=defaults,
        leading=f'"{name}"',
    )


ROWS = [
    _optimizer("GradientDescent", "sgd", "-use_locking -name"),
    _optimizer("Momentum", "momentum", "/ momentum -use_locking -name use_nesterov>nesterov"),
    _optimizer(
        "Adam", "adam", "/ beta1>beta_1 beta2>beta_2 epsilon -use_locking -name", epsilon="1e-8"
    ),
    _optimizer(
        "Adagrad", "adagrad", "/ initial_accumulator_value -use_locking -name", epsilon="0.0"
    ),
    _optimizer("Adadelta", "adadelta", "/ rho epsilon -use_locking -name", epsilon="1e-8"),
    _optimizer("RMSProp", "rmsprop_v1", "/ decay>rho momentum epsilon -use_locking centered -name"),
    _optimizer(
        "Ftrl",
        "ftrl",
        "/ learning_rate_power initial_accumulator_value l1_regularization_strength "
        "l2_regularization_strength -use_locking -name -accum_name -linear_name "
        "l2_shrinkage_regularization_strength",
    ),
    Row(
        "train.exponential_decay",
        f"{_DECAY} decay_rate staircase -name",
        f"{_SCHEDULES}.ExponentialDecay",
        SCHEDULE,
    ),
    Row(
        "train.inverse_time_decay",
        f"{_DECAY} decay_rate staircase -name",
        f"{_SCHEDULES}.InverseTimeDecay",
        SCHEDULE,
    ),
    Row(
        "train.polynomial_decay",
        f"{_DECAY} end_learning_rate power cycle -name",
        f"{_SCHEDULES}.PolynomialDecay",
        SCHEDULE,
    ),
    Row("train.cosine_decay", f"{_DECAY} alpha -name", f"{_SCHEDULES}.CosineDecay", SCHEDULE),
    Row(
        "train.cosine_decay_restarts",
        "learning_rate>initial_learning_rate @global_step first_decay_steps t_mul m_mul alpha "
        "-name",
        f"{_SCHEDULES}.CosineDecayRestarts",
        SCHEDULE,
    ),
    Row(
        "train.piecewise_constant",
        "@x boundaries values -name",
        f"{_SCHEDULES}.PiecewiseConstantDecay",
        SCHEDULE,
    ),
]
