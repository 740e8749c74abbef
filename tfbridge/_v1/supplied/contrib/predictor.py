"""`tf.contrib.predictor`: an Estimator or a SavedModel as a function of NumPy values."""

from __future__ import annotations

from typing import Any, Callable, Mapping

from tfbridge._base.types import Data, Graph, Proto, Session
from tfbridge._tf.environment import tf
from tfbridge.errors import ConfigurationError

__all__ = ["from_estimator", "from_saved_model"]

_DEFAULT = "serving_default"


class Predictor:
    """Call it with a dict of inputs. Its session stays open between calls."""

    def __init__(
        self, session: Session, inputs: Mapping[str, str], outputs: Mapping[str, str]
    ) -> None:
        self.session, self.graph = session, session.graph
        self.feed_tensors, self.fetch_tensors = (
            {key: self.graph.get_tensor_by_name(name) for key, name in names.items()}
            for names in (inputs, outputs)
        )

    def __call__(self, input_dict: Mapping[str, Data]) -> dict[str, Data]:
        feeds = {
            _choose(self.feed_tensors, key, "input"): value for key, value in input_dict.items()
        }
        given = {tensor: value for tensor, value in feeds.items() if value is not None}
        return dict(self.session.run(self.fetch_tensors, given))


def _choose(choices: Mapping[str, Any], key: str, kind: str) -> Any:
    if key not in choices:
        raise ConfigurationError(f"The model has no {kind} {key!r}. Use one of {sorted(choices)}.")
    return choices[key]


def _of_signature(session: Session, signature: Proto) -> Predictor:
    inputs, outputs = (
        {key: info.name for key, info in side.items()}
        for side in (signature.inputs, signature.outputs)
    )
    return Predictor(session, inputs, outputs)


def from_saved_model(
    export_dir: str,
    signature_def_key: str | None = None,
    signature_def: Proto = None,
    input_names: Mapping[str, str] | None = None,
    output_names: Mapping[str, str] | None = None,
    tags: str | None = None,
    graph: Graph = None,
    config: Proto = None,
) -> Predictor:
    ways = sum(way is not None for way in (signature_def_key, signature_def, input_names))
    if ways > 1 or (input_names is None) != (output_names is None):
        raise ConfigurationError(
            "from_saved_model needs one way to choose its tensors. Give signature_def_key, or "
            "signature_def, or both input_names and output_names."
        )
    with (graph or tf.Graph()).as_default():
        session = tf.compat.v1.Session(config=config)
        saved = tf.compat.v1.saved_model.load(session, (tags or "serve").split(","), export_dir)
    if input_names is not None and output_names is not None:
        return Predictor(session, input_names, output_names)
    if signature_def is None:
        # Exports of contrib.learn put a prefix on each key.
        offered = {
            key.replace("default_input_alternative:", "", 1): signature
            for key, signature in saved.signature_def.items()
        }
        offered.update(saved.signature_def)
        signature_def = _choose(offered, signature_def_key or _DEFAULT, "signature")
    return _of_signature(session, signature_def)


def from_estimator(
    estimator: Any,
    serving_input_receiver_fn: Callable[[], Any],
    output_key: str | None = None,
    graph: Graph = None,
    config: Proto = None,
) -> Predictor:
    train = tf.compat.v1.train
    with (graph or tf.Graph()).as_default():
        receiver = serving_input_receiver_fn()
        spec = estimator.model_fn(receiver.features, None, "infer", estimator.config)
        output = _choose(spec.export_outputs, output_key or _DEFAULT, "export output")
        signature = output.as_signature_def(receiver.receiver_tensors)
        creator = train.ChiefSessionCreator(checkpoint_dir=estimator.model_dir, config=config)
        return _of_signature(train.MonitoredSession(creator), signature)
