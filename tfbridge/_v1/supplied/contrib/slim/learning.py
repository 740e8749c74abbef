"""`slim.learning`: a train op, and a supervised loop that runs it."""

from __future__ import annotations

import contextlib
import time
from typing import Any

from tfbridge._v1.overlay import module_at
from tfbridge._v1.supplied.contrib import _train_op
from tfbridge._v1.supplied.contrib._train_op import Pairs, clip_gradient_norms, multiply_gradients
from tfbridge.errors import ConfigurationError, UnsupportedArgumentError

__all__ = [
    "add_gradients_summaries",
    "clip_gradient_norms",
    "create_train_op",
    "multiply_gradients",
    "train",
    "train_step",
]

tf = module_at("")

_DEFAULT = tf.train.Supervisor.USE_DEFAULT


def add_gradients_summaries(grads_and_vars: Pairs) -> list[Any]:
    return _train_op.summarize(grads_and_vars, "/")


def create_train_op(
    total_loss: Any,
    optimizer: Any,
    global_step: Any = _train_op.DEFAULT_GLOBAL_STEP,
    update_ops: Any = None,
    variables_to_train: Any = None,
    clip_gradient_norm: float = 0,
    summarize_gradients: bool = False,
    gate_gradients: int = tf.train.Optimizer.GATE_OP,
    aggregation_method: Any = None,
    colocate_gradients_with_ops: bool = False,
    gradient_multipliers: Any = None,
    check_numerics: bool = True,
) -> Any:
    """`contrib.training`'s, with gradients that are multiplied and then clipped one by one."""

    def transform(pairs: Pairs) -> Pairs:
        pairs = multiply_gradients(pairs, gradient_multipliers) if gradient_multipliers else pairs
        return clip_gradient_norms(pairs, clip_gradient_norm) if clip_gradient_norm > 0 else pairs

    return _train_op.create_train_op(
        total_loss,
        optimizer,
        global_step,
        update_ops,
        variables_to_train,
        transform,
        summarize_gradients,
        gate_gradients,
        aggregation_method,
        colocate_gradients_with_ops,
        check_numerics,
    )


def train_step(
    sess: Any, train_op: Any, global_step: Any, train_step_kwargs: Any
) -> tuple[Any, Any]:
    """Run one step. Gives its loss, and whether to stop."""
    if "should_trace" in train_step_kwargs:
        raise UnsupportedArgumentError("should_trace is not supported. Use tf.train.ProfilerHook.")
    started = time.perf_counter()
    loss, step = sess.run([train_op, global_step])
    seconds = time.perf_counter() - started
    questions = {
        key: train_step_kwargs[key]
        for key in ("should_log", "should_stop")
        if key in train_step_kwargs
    }
    answers = sess.run(questions) if questions else {}
    if answers.get("should_log"):
        tf.logging.info("global step %d: loss = %.4f (%.3f sec/step)", step, loss, seconds)
    return loss, answers.get("should_stop", False)


def _step_questions(step: Any, last: int | None, log_every: int) -> dict[str, Any]:
    with tf.name_scope("train_step"):
        questions = {"should_stop": step >= last if last else tf.constant(False)}
        if log_every > 0:
            questions["should_log"] = tf.equal(step % log_every, 0)
    return questions


def train(
    train_op: Any,
    logdir: str | None,
    train_step_fn: Any = train_step,
    train_step_kwargs: Any = _DEFAULT,
    log_every_n_steps: int = 1,
    graph: Any = None,
    master: str = "",
    is_chief: bool = True,
    global_step: Any = None,
    number_of_steps: int | None = None,
    init_op: Any = _DEFAULT,
    init_feed_dict: Any = None,
    local_init_op: Any = _DEFAULT,
    init_fn: Any = None,
    ready_op: Any = _DEFAULT,
    summary_op: Any = _DEFAULT,
    save_summaries_secs: int = 600,
    summary_writer: Any = _DEFAULT,
    startup_delay_steps: int = 0,
    saver: Any = None,
    save_interval_secs: int = 600,
    sync_optimizer: Any = None,
    session_config: Any = None,
    session_wrapper: Any = None,
    trace_every_n_steps: int | None = None,
    ignore_live_threads: bool = False,
) -> Any:
    """Resume from `logdir`, run to `number_of_steps` or the input's end, and give the last loss."""
    for name, value in [
        ("sync_optimizer", sync_optimizer),
        ("startup_delay_steps", startup_delay_steps),
        ("trace_every_n_steps", trace_every_n_steps),
    ]:
        if value:
            raise UnsupportedArgumentError(
                f"slim.learning.train is supplied without {name}. Use "
                "tf.train.MonitoredTrainingSession and its hooks."
            )
    if number_of_steps is not None and number_of_steps < 1:
        raise ConfigurationError(
            f"number_of_steps must be None or positive, not {number_of_steps}."
        )
    if logdir is None and (saver is not None or summary_op is not _DEFAULT):
        raise ConfigurationError("A saver or a summary_op needs a logdir to write to.")

    graph = graph or tf.get_default_graph()
    with graph.as_default():
        step = tf.train.get_or_create_global_step() if global_step is None else global_step
        if train_step_kwargs is _DEFAULT:
            train_step_kwargs = _step_questions(step, number_of_steps, log_every_n_steps)
        supervisor = tf.train.Supervisor(
            graph,
            ready_op=ready_op,
            ready_for_local_init_op=None,
            is_chief=is_chief,
            init_op=init_op,
            init_feed_dict=init_feed_dict,
            local_init_op=local_init_op,
            logdir=logdir,
            summary_op=summary_op,
            saver=saver or tf.train.Saver(),
            global_step=step,
            save_summaries_secs=save_summaries_secs,
            save_model_secs=save_interval_secs,
            summary_writer=summary_writer,
            init_fn=init_fn,
        )
    if summary_writer is not None:
        train_step_kwargs["summary_writer"] = supervisor.summary_writer

    loss, writes = None, bool(is_chief and logdir)
    with supervisor.managed_session(master, session_config, start_standard_services=False) as raw:
        session = session_wrapper(raw) if session_wrapper else raw
        services = supervisor.start_standard_services(session) if writes else []
        threads = supervisor.start_queue_runners(session)
        with contextlib.suppress(tf.errors.OutOfRangeError):
            while not supervisor.should_stop():
                loss, is_done = train_step_fn(session, train_op, step, train_step_kwargs)
                if is_done:
                    supervisor.request_stop()
        if writes:
            # A timed save that ended after the last one would be taken for the newest.
            supervisor.request_stop()
            for service in services:
                service.join()
            supervisor.saver.save(session, supervisor.save_path, global_step=step)
            supervisor.stop(threads, ignore_live_threads=ignore_live_threads)
    return loss
