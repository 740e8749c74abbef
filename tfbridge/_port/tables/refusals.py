"""What is left to the user: how its names start, the reason, and the form to write."""

from __future__ import annotations

REFUSALS = [
    (
        "contrib.slim.learning.create_train_op contrib.training.create_train_op",
        "This train op also gives the loss",
        "`optimizer.minimize(loss)` in the original, fetch the loss beside it, and port again",
    ),
    (
        "estimator contrib.learn.Estimator contrib.learn.DNN contrib.tpu feature_column",
        "Estimators are not ported",
        "the body of model_fn as a `@loop.step`, and `loop.train(input_fn(), step=...)`",
    ),
    (
        "train.string_input_producer train.slice_input_producer train.range_input_producer "
        "train.input_producer train.batch train.shuffle_batch train.start_queue_runners "
        "train.QueueRunner train.add_queue_runner TextLineReader TFRecordReader WholeFileReader "
        "FixedLengthRecordReader",
        "Input queues are not ported",
        "a `tf.data.Dataset`, and a `for` over it that calls the step",
    ),
    (
        "train.Supervisor train.MonitoredTrainingSession train.MonitoredSession "
        "train.SingularMonitoredSession train.SessionRunHook contrib.slim.learning",
        "A managed session saves, restores and stops by itself",
        "`loop.train(batches, step=..., checkpoint=folder, resume=True)`",
    ),
    (
        "train.import_meta_graph import_graph_def GraphDef saved_model graph_util",
        "A stored graph has no source to port",
        "the model in code and `loop.restore(path)`, or `loop.export(path)`",
    ),
    (
        "train.ExponentialMovingAverage",
        "Its variables are made where it is applied",
        "a variable for each average, and `average.assign(...)` in the step",
    ),
    (
        "contrib.opt.ScipyOptimizerInterface",
        "SciPy's optimizer runs the graph by itself",
        "`scipy.optimize.minimize` over a `loop.step` that returns the loss and `step.gradients`",
    ),
    (
        "contrib.eager enable_eager_execution",
        "This code is eager already",
        "it with `tf.Variable` and `tf.GradientTape`",
    ),
    (
        "placeholder sparse_placeholder",
        "This placeholder is not assigned to a name of its own",
        "`name = tf.placeholder(...)` in the original, where its graph is built, and port again",
    ),
    (
        "data.Iterator",
        "An iterator that changes its dataset is not ported",
        "a `for` over each dataset that calls the step",
    ),
]
