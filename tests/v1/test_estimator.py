"""Estimator, custom and canned, against what 1.15 computes."""

import importlib.util
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import tfbridge.v1 as tf

pytestmark = [
    pytest.mark.keras,
    pytest.mark.skipif(
        importlib.util.find_spec("tensorflow_estimator") is None,
        reason="tensorflow-estimator is not installed; the tfkeras environment runs this",
    ),
]

X = np.float32([[0.5, -1], [1, 2], [-2, 0.25], [0, 1]])
LABELS = np.int32([0, 1, 0, 1])
WORDS = np.array(["a", "b", "c", "a"])


def batches(params=None):
    features = {"x": X, "word": WORDS}
    return tf.data.Dataset.from_tensor_slices((features, LABELS)).batch(2).repeat(2)


def receiver():
    x = tf.placeholder(tf.float32, [None, 2])
    return tf.estimator.export.ServingInputReceiver({"x": x}, {"x": x})


def parts_of_spec(features, labels, mode):
    logits = tf.layers.dense(features["x"], 2, kernel_initializer=tf.initializers.identity())
    if mode == tf.estimator.ModeKeys.PREDICT:
        return {"mode": mode, "predictions": {"logits": logits}}
    loss = tf.losses.sparse_softmax_cross_entropy(labels, logits)
    train = tf.train.AdamOptimizer(0.1).minimize(loss, tf.train.get_global_step())
    return {"mode": mode, "loss": loss, "train_op": train, "predictions": {"logits": logits}}


def model_fn(features, labels, mode):
    parts = parts_of_spec(features, labels, mode)
    if mode == tf.estimator.ModeKeys.EVAL:
        guesses = tf.argmax(parts["predictions"]["logits"], 1)
        parts["eval_metric_ops"] = {"accuracy": tf.metrics.accuracy(labels, guesses)}
    return tf.estimator.EstimatorSpec(**parts)


def variables_of(estimator):
    return {name: estimator.get_variable_value(name) for name in estimator.get_variable_names()}


def test_a_custom_estimator_trains_evaluates_exports_and_serves(tmp_path, like_1_15):
    estimator = tf.estimator.Estimator(model_fn, str(tmp_path))
    metrics, (exported,) = tf.estimator.train_and_evaluate(
        estimator,
        tf.estimator.TrainSpec(batches, max_steps=3),
        tf.estimator.EvalSpec(batches, exporters=tf.estimator.LatestExporter("last", receiver)),
    )
    served = tf.contrib.predictor.from_saved_model(exported)
    live = tf.contrib.predictor.from_estimator(estimator, receiver)
    with pytest.raises(ValueError, match="wrong"):
        served({"wrong": X})
    rows = tf.estimator.inputs.numpy_input_fn({"x": X}, shuffle=False)
    predictions = [list(estimator.predict(rows)), served({"x": X}), live({"x": X})]
    like_1_15([metrics, variables_of(estimator), predictions])


def test_a_canned_estimator_continues_from_a_folder_of_1_15(tmp_path, like_1_15):
    columns = tf.feature_column
    x = columns.numeric_column("x", 2)
    word = columns.categorical_column_with_vocabulary_list("word", ["a", "b"], num_oov_buckets=1)

    def wide_and_deep(folder):
        return tf.estimator.DNNLinearCombinedClassifier(
            str(folder),
            linear_feature_columns=[word, columns.bucketized_column(x, [0.0])],
            dnn_feature_columns=[x, columns.embedding_column(word, 2)],
            dnn_hidden_units=[3],
        )

    kept = Path(__file__).parent / "recordings" / "estimator_model_dir"
    if os.environ.get("TFBRIDGE_RECORD"):
        wide_and_deep(tmp_path / "first").train(batches)
        kept.mkdir(exist_ok=True)
        for part in ("index", "data*"):
            for file in (tmp_path / "first").glob(f"model.ckpt-4.{part}"):
                shutil.copy(str(file), str(kept))
        (kept / "checkpoint").write_text('model_checkpoint_path: "model.ckpt-4"\n')
    estimator = wide_and_deep(shutil.copytree(str(kept), str(tmp_path / "model"))).train(batches)
    assert estimator.get_variable_value("global_step") == 8
    like_1_15(variables_of(estimator))


def test_tpu_estimator_on_the_cpu_with_a_head_and_clipping(tmp_path, like_1_15):
    tpu, extras = tf.contrib.tpu, tf.contrib.estimator

    def tpu_model_fn(features, labels, mode, params):
        logits = tf.layers.dense(features["x"], 3, kernel_initializer=tf.initializers.identity())
        sgd = extras.clip_gradients_by_norm(tf.train.GradientDescentOptimizer(1.0), 0.1)
        spec = extras.multi_class_head(3).create_estimator_spec(
            features, mode, logits, labels, optimizer=sgd
        )
        return tpu.TPUEstimatorSpec(mode, loss=spec.loss, train_op=spec.train_op)

    inputs = tpu.TPUConfig(2, per_host_input_for_training=tpu.InputPipelineConfig.PER_HOST_V2)
    config = tpu.RunConfig(inputs, model_dir=str(tmp_path))
    estimator = tpu.TPUEstimator(tpu_model_fn, config=config, use_tpu=False, train_batch_size=2)
    like_1_15(variables_of(estimator.train(batches, steps=3)))


def test_the_heads_of_contrib_take_the_mean(like_1_15):
    extras, logits, labels = tf.contrib.estimator, tf.constant(X), tf.constant(LABELS[:, None])
    cases = [
        (extras.multi_class_head(3), tf.pad(logits, [[0, 0], [0, 1]]), labels),
        (extras.binary_classification_head(), logits[:, :1], labels),
        (extras.regression_head(label_dimension=2), logits, 2 * logits),
    ]
    losses = [head.create_loss({}, "eval", *values).training_loss for head, *values in cases]
    with tf.Session() as session:
        like_1_15(session.run(losses))


def test_each_mirrored_replica_takes_a_whole_batch(tmp_path, like_1_15):
    config = tf.estimator.RunConfig(
        str(tmp_path),
        session_config=tf.ConfigProto(device_count={"CPU": 2}),
        train_distribute=tf.contrib.distribute.MirroredStrategy(["/cpu:0", "/cpu:1"]),
    )
    estimator = tf.estimator.Estimator(model_fn, config=config).train(batches)
    assert estimator.get_variable_value("global_step") == 2
    like_1_15(variables_of(estimator))


@pytest.mark.skipif(
    importlib.util.find_spec("tensorflow.python.distribute.estimator_training") is not None,
    reason="This TensorFlow can spread an Estimator over a cluster",
)
def test_a_strategy_across_machines_is_refused(monkeypatch):
    cluster = {"cluster": {"chief": ["localhost:1"]}, "task": {"type": "chief", "index": 0}}
    strategy = tf.contrib.distribute.OneDeviceStrategy("/cpu:0")
    monkeypatch.setenv("TF_CONFIG", json.dumps(cluster))
    with pytest.raises(RuntimeError, match="Unset TF_CONFIG"):
        tf.estimator.RunConfig(train_distribute=strategy)


def test_a_keras_model_as_an_estimator(tmp_path, like_1_15):
    layer = tf.keras.layers.Dense(2, kernel_initializer="identity", input_dim=2, name="layer")
    model = tf.keras.Sequential([layer])
    model.compile(tf.train.AdagradOptimizer(0.1), "mse")
    estimator = tf.keras.estimator.model_to_estimator(model, model_dir=str(tmp_path))
    like_1_15(variables_of(estimator.train(lambda: tf.data.Dataset.from_tensors((X, -X)))))


def test_the_inner_modules_and_the_package_hold_the_same_objects():
    import tensorflow_estimator

    from tfbridge.v1.python.estimator import model_fn as inner
    from tfbridge.v1.python.estimator.export import export_output

    assert tensorflow_estimator.estimator.Estimator is tf.estimator.Estimator
    assert inner.EstimatorSpec is tf.estimator.EstimatorSpec
    assert inner.ModeKeys is tf.estimator.ModeKeys
    assert export_output.PredictOutput is tf.estimator.export.PredictOutput
