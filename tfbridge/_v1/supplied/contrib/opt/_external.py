"""Optimizers outside TensorFlow, which see all variables as one flat vector."""

from __future__ import annotations

import importlib
from typing import Any, Callable

import numpy as np

from tfbridge._base.installation import command_to_add
from tfbridge._v1.overlay import module_at
from tfbridge._v1.supplied._errors import MissingPackageError
from tfbridge.errors import ConfigurationError

tf = module_at("")


def _joined(tensors: list[Any]) -> Any:
    return tf.concat([tf.reshape(tensor, [-1]) for tensor in tensors], 0)


class ExternalOptimizerInterface:
    """Builds every op at once. A subclass gives the search, as `_minimize`."""

    def __init__(
        self,
        loss: Any,
        var_list: Any = None,
        equalities: Any = None,
        inequalities: Any = None,
        var_to_bounds: Any = None,
        **optimizer_kwargs: Any,
    ) -> None:
        self.optimizer_kwargs = optimizer_kwargs
        self._vars = list(tf.trainable_variables() if var_list is None else var_list)
        if not self._vars:
            raise ConfigurationError(
                "There are no variables to optimize. Build the model first, or pass var_list."
            )
        self._shapes = [variable.shape.as_list() for variable in self._vars]
        self._bounds = None if var_to_bounds is None else self._flat_bounds(var_to_bounds)
        self._new_values = [
            tf.placeholder(variable.dtype.base_dtype, shape)
            for variable, shape in zip(self._vars, self._shapes)
        ]
        self._writes = [variable.assign(new) for variable, new in zip(self._vars, self._new_values)]
        self._position = _joined(self._vars)
        self._objective = self._with_gradient(loss)
        self._equalities = [self._with_gradient(value) for value in equalities or ()]
        self._inequalities = [self._with_gradient(value) for value in inequalities or ()]

    def _with_gradient(self, value: Any) -> list[Any]:
        gradients = zip(self._vars, tf.gradients(value, self._vars))
        return [value, _joined([tf.zeros_like(v) if g is None else g for v, g in gradients])]

    def _flat_bounds(self, var_to_bounds: Any) -> list[tuple[Any, Any]]:
        bounds: list[tuple[Any, Any]] = []
        for variable, shape in zip(self._vars, self._shapes):
            ends = var_to_bounds.get(variable, (-np.inf, np.inf))
            lower, upper = (np.broadcast_to(end, shape).ravel().tolist() for end in ends)
            bounds += zip(lower, upper)
        return bounds

    def _split(self, position: Any) -> list[Any]:
        ends = np.cumsum([np.prod(shape, dtype=int) for shape in self._shapes])
        return [part.reshape(s) for part, s in zip(np.split(position, ends[:-1]), self._shapes)]

    def _run_at(self, position: Any, session: Any, fetches: Any, feed_dict: Any) -> Any:
        feeds, writes, written = {}, [], {}
        for variable, new, write, value in zip(
            self._vars, self._new_values, self._writes, self._split(position)
        ):
            # Feeding a resource variable replaces only one of its reads, and not the loss's.
            if variable.op.type == "VarHandleOp":
                writes.append(write)
                written[new] = value
            else:
                feeds[variable] = value
        if writes:
            session.run(writes, feed_dict=written)
        return session.run(fetches, feed_dict={**feeds, **feed_dict})

    def minimize(
        self,
        session: Any = None,
        feed_dict: Any = None,
        fetches: Any = None,
        step_callback: Any = None,
        loss_callback: Any = None,
        **run_kwargs: Any,
    ) -> None:
        """Search, then assign the result. `loss_callback` gets `fetches` at each evaluation."""
        session = session or tf.get_default_session()
        if session is None:
            raise ConfigurationError("minimize has no session. Pass one: minimize(session).")

        def evaluator(tensors: list[Any], callback: Any = None) -> Callable[[Any], list[Any]]:
            def evaluate(position: Any) -> list[Any]:
                wanted = [*tensors, *(fetches or ())]
                values = self._run_at(position, session, wanted, feed_dict or {})
                if callback is not None:
                    callback(*values[len(tensors) :])
                return values[: len(tensors)]

            return evaluate

        best = self._minimize(
            initial_val=session.run(self._position),
            loss_grad_func=evaluator(self._objective, loss_callback),
            equality_funcs=[evaluator([value]) for value, _ in self._equalities],
            equality_grad_funcs=[evaluator([slope]) for _, slope in self._equalities],
            inequality_funcs=[evaluator([value]) for value, _ in self._inequalities],
            inequality_grad_funcs=[evaluator([slope]) for _, slope in self._inequalities],
            packed_bounds=self._bounds,
            step_callback=step_callback or (lambda *_: None),
            optimizer_kwargs=self.optimizer_kwargs,
        )
        feeds = dict(zip(self._new_values, self._split(best)))
        session.run(self._writes, feed_dict=feeds, **run_kwargs)

    def _minimize(self, **problem: Any) -> Any:
        raise NotImplementedError("Define _minimize, or use ScipyOptimizerInterface.")


class ScipyOptimizerInterface(ExternalOptimizerInterface):
    """`scipy.optimize.minimize`, which gets the keyword arguments. The default is L-BFGS-B."""

    _DEFAULT_METHOD = "L-BFGS-B"

    def _minimize(self, **problem: Any) -> Any:
        options = {"method": self._DEFAULT_METHOD, **problem["optimizer_kwargs"]}
        for name, instead in _MANAGED.items():
            if name in options:
                raise ConfigurationError(f"{name}= cannot be passed on to SciPy. {instead}")

        def objective(position: Any) -> tuple[float, Any]:
            loss, gradient = problem["loss_grad_func"](position)
            return _number(loss), gradient.astype(np.float64)

        constraints = [
            _constraint(kind, value, slope)
            for kind, prefix in (("eq", "equality"), ("ineq", "inequality"))
            for value, slope in zip(problem[f"{prefix}_funcs"], problem[f"{prefix}_grad_funcs"])
        ]
        result = _scipy_optimize().minimize(
            objective,
            # Newer SciPy would search in float32 if it were started in float32.
            problem["initial_val"].astype(np.float64),
            jac=True,
            bounds=problem["packed_bounds"],
            constraints=constraints,
            callback=problem["step_callback"],
            **options,
        )
        tf.logging.info("SciPy stopped at a loss of %f: %s", result.fun, result.message)
        return result.x


_MANAGED = {
    "bounds": "Use var_to_bounds.",
    "callback": "Use minimize(step_callback=...).",
    "constraints": "Use equalities and inequalities.",
    "jac": "TensorFlow gives the gradient; leave it out.",
}


def _number(value: Any) -> float:
    if np.size(value) != 1:
        raise ConfigurationError(
            f"The loss and each constraint must be one number, but one has the shape "
            f"{np.shape(value)}. Reduce the loss, or list the constraint's elements one by one."
        )
    return float(np.ravel(value)[0])


def _constraint(kind: str, value: Any, slope: Any) -> dict[str, Any]:
    return {
        "type": kind,
        "fun": lambda position: _number(value(position)[0]),
        "jac": lambda position: slope(position)[0].astype(np.float64),
    }


def _scipy_optimize() -> Any:
    try:
        return importlib.import_module("scipy.optimize")
    except ImportError as error:
        raise MissingPackageError(
            f"ScipyOptimizerInterface needs SciPy ({error}). Run: {command_to_add('scipy')}"
        ) from error
