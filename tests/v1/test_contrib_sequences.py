"""contrib.crf, contrib.seq2seq and the models of contrib.legacy_seq2seq."""

import gzip
import importlib
import itertools
import zlib
from pathlib import Path

import numpy as np
import pytest

import tfbridge.v1 as tf

SAVED = str(Path(__file__).parent / "recordings" / "beam_search_checkpoint" / "model")
TOKENS, END, UNITS = 5, 1, 3


def wave(*shape, phase=0.0):
    return np.sin(1.7 * np.arange(np.prod(shape)) ** 1.1 + phase).reshape(shape).astype(np.float32)


def source(name):
    return importlib.import_module(f"tfbridge.v1.contrib.seq2seq.python.ops.{name}")


def unsized(value):
    """A tensor whose batch size and length are known only when it runs."""
    value = np.asarray(value, np.int32 if np.asarray(value).dtype.kind == "i" else None)
    return tf.placeholder_with_default(value, [None] * min(value.ndim, 2) + list(value.shape[2:]))


def session():
    # Optimizing these small graphs would take longer than running them.
    config = tf.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    return tf.Session(config=config)


def digest(array):
    array = np.asarray(array)
    if array.dtype.kind != "f":
        return array
    return [list(array.shape), np.abs(array).sum(), (array * wave(*array.shape, phase=1)).sum()]


def set_variables(running):
    """Give each variable values that depend on its name alone."""
    variables = tf.global_variables()
    starts = {
        v.initial_value: wave(*v.shape.as_list(), phase=zlib.crc32(v.name.encode()) % 97)
        for v in variables
    }
    running.run([v.initializer for v in variables], starts)


def observe(results, gradients=True):
    """The variables, their constant starts and their gradients; the results and their shapes."""
    tensors = [t.stack() if isinstance(t, tf.TensorArray) else t for t in tf.nest.flatten(results)]
    variables = tf.global_variables()
    slopes = []
    if gradients:
        loss = tf.add_n([tf.reduce_sum(tf.sin(t + 1)) for t in tensors if t.dtype.is_floating])
        slopes = tf.gradients(loss, variables, unconnected_gradients="zero")
    constant = {v.name: v.initial_value for v in variables if v.initial_value.op.type == "Const"}
    with session() as running:
        set_variables(running)
        values, dense = running.run([tensors, [tf.convert_to_tensor(slope) for slope in slopes]])
    return {
        "variables": [[v.name, v.shape.as_list()] for v in variables],
        "starts": {name: tf.get_static_value(start).sum() for name, start in constant.items()},
        "shapes": [
            [t.dtype.name, None if t.shape.ndims is None else t.shape.as_list()] for t in tensors
        ],
        "results": [digest(value) for value in values],
        "gradients": [digest(value) for value in dense],
    }


@pytest.mark.parametrize("steps", [1, 4])
def test_crf(steps, like_1_15):
    crf = tf.contrib.crf
    scores = tf.get_variable("scores", [4, steps, 3])
    scores = tf.placeholder_with_default(scores, [None, None, 3])
    lengths = unsized(np.minimum([4, 2, 1, 0], steps))
    tags = unsized(np.arange(4 * steps).reshape(4, steps) ** 2 % 5 % 3)
    likelihood, transitions = crf.crf_log_likelihood(scores, tags, lengths)
    allowed = tf.not_equal(tags[:, :, None], [0, 1, 2])
    results = [
        likelihood,
        crf.crf_unary_score(tf.cast(tags, tf.int64), lengths, scores),
        crf.crf_binary_score(tags, lengths, transitions),
        crf.crf_multitag_sequence_score(scores, allowed, lengths, transitions),
        crf.crf_decode(scores, transitions, lengths),
    ]
    observed = observe(results, gradients=steps > 1)
    del observed["shapes"]  # 1.15 loses some of what is known, in a branch on the length.
    like_1_15(observed, atol=1e-5)


def test_crf_against_every_path():
    crf, scores, transitions = tf.contrib.crf, wave(4, 3), wave(3, 3, phase=2)
    paths = {
        path: scores[range(4), path].sum() + transitions[path[:-1], path[1:]].sum()
        for path in itertools.product(range(3), repeat=4)
    }
    best = max(paths, key=paths.get)
    given = tf.constant(scores[None]), tf.constant(transitions), tf.constant([4])
    with session() as running:
        norm = running.run(crf.crf_log_norm(given[0], given[2], given[1]))
        tags, score = running.run(crf.crf_decode(*given))
    assert norm[0] == pytest.approx(np.log(np.exp(list(paths.values())).sum()), rel=1e-5)
    for found in ((tags[0], score[0]), crf.viterbi_decode(scores, transitions)):
        assert tuple(found[0]) == best
        assert found[1] == pytest.approx(paths[best], rel=1e-5)


@pytest.mark.keras
def test_crf_cells(like_1_15):
    crf, transitions = tf.contrib.crf, tf.get_variable("transitions", [3, 3])
    given = tf.constant(wave(2, 3)), tf.constant(wave(2, 3, phase=1))
    pointers, scores = crf.CrfDecodeForwardRnnCell(transitions)(*given)
    earlier = crf.CrfDecodeBackwardRnnCell(3)(pointers, tf.constant([[2], [0]]))
    cell = crf.CrfForwardRnnCell(transitions)
    forward = tf.nn.dynamic_rnn(cell, tf.constant(wave(2, 2, 3)), initial_state=given[1])
    like_1_15(observe([pointers, scores, earlier, forward]), atol=1e-5)


def table():
    return tf.get_variable("table", [TOKENS, 2])


def teacher(s):
    return s.TrainingHelper(unsized(wave(2, 3, 2)), unsized([3, 2]))


def custom_helper(s):
    return s.CustomHelper(
        lambda: (tf.constant([False, False]), tf.ones([2, 2])),
        lambda time, outputs, state: outputs[:, :2],
        lambda time, outputs, state, sample_ids: (time >= [1, 2], sample_ids, state * 2),
        [2],
        tf.float32,
    )


HELPERS = {
    "training": teacher,
    "time major": lambda s: s.TrainingHelper(wave(3, 2, 2), [0, 3], time_major=True),
    "greedy": lambda s: s.GreedyEmbeddingHelper(table(), unsized([0, 2]), END),
    "sample": lambda s: s.SampleEmbeddingHelper(table(), [0, 2], END, 2.0, seed=3),
    "scheduled tokens": lambda s: s.ScheduledEmbeddingTrainingHelper(
        unsized(wave(2, 4, 2)), [4, 3], table(), 0.5, seed=1, scheduling_seed=2
    ),
    "scheduled outputs": lambda s: s.ScheduledOutputTrainingHelper(
        wave(2, 4, TOKENS), unsized([4, 3]), 0.5, seed=2
    ),
    "scheduled outputs, auxiliary": lambda s: s.ScheduledOutputTrainingHelper(
        wave(2, 4, 2), unsized([4, 3]), 0.5, False, 2, lambda rows: rows[:, :2], wave(2, 4, 1)
    ),
    "inference": lambda s: s.InferenceHelper(
        lambda outputs: outputs[:, :2],
        [2],
        tf.float32,
        wave(2, 2),
        lambda sample: sample[:, 0] > 0.5,
        tf.tanh,
    ),
    "custom": custom_helper,
}


@pytest.mark.keras
@pytest.mark.parametrize("name", HELPERS)
def test_helper(name, like_1_15):
    s = tf.contrib.seq2seq
    cell, start = tf.nn.rnn_cell.BasicRNNCell(UNITS), tf.constant(wave(2, UNITS))
    decoder = s.BasicDecoder(cell, HELPERS[name](s), start, tf.layers.Dense(TOKENS))
    results = s.dynamic_decode(
        decoder,
        output_time_major=name == "time major",
        impute_finished=name in ("training", "greedy", "custom"),
        maximum_iterations=4,
        parallel_iterations=1,  # Otherwise 1.15's own draws come in no fixed order.
    )
    like_1_15(observe(results, gradients=name == "scheduled tokens"), atol=1e-5)


def cumulative_attention(memory, lengths):
    """A mechanism of the kind that speech models define, on the protected members."""
    module = source("attention_wrapper")

    class Cumulative(module.BahdanauAttention):
        def __call__(self, query, state):
            with tf.variable_scope(None, "cumulative", [query]):
                direction = tf.get_variable("v", [self._num_units])
                keys = self._keys + state[:, :, None]
                score = module._bahdanau_score(self._query_layer(query), keys, direction)
            alignments = self._probability_fn(score, state)
            return alignments, alignments + state

    return Cumulative(2, memory, lengths)


def mechanism_from_the_base(memory, lengths):
    module = source("attention_wrapper")

    class Dot(module._BaseAttentionMechanism):
        def __call__(self, query, state):
            alignments = self._probability_fn(module._luong_score(query, self.keys, None), state)
            return alignments, alignments

    layer = tf.layers.Dense(UNITS, dtype=tf.float32)
    return Dot(None, memory, lambda score, _: tf.sigmoid(score), lengths, layer)


def mechanisms(s, *memory):
    return [
        s.LuongAttention(UNITS, *memory, scale=True),
        s.LuongAttention(UNITS, memory[0], probability_fn=s.hardmax),
        s.BahdanauAttention(2, *memory, normalize=True, score_mask_value=-1.0),
        s.BahdanauAttention(2, *memory, custom_key_value_fn=lambda keys, _: (keys, keys * 2)),
    ]


ATTENTION = {
    "luong": lambda s, *m: (s.LuongAttention(UNITS, *m), {"attention_layer_size": 2}),
    "several": lambda s, *m: (mechanisms(s, *m), {"attention_layer_size": [1, 2, 1, 2]}),
    "monotonic": lambda s, *m: (
        [
            s.BahdanauMonotonicAttention(2, *m, True, None, 0.5, 3, -1.0),
            s.LuongMonotonicAttention(UNITS, *m, scale=True, mode="hard"),
        ],
        {"output_attention": False, "name": "own"},
    ),
    "subclasses": lambda s, *m: (
        [cumulative_attention(*m), mechanism_from_the_base(*m)],
        {
            "attention_layer": [tf.layers.Dense(2, tf.tanh), tf.layers.Dense(1)],
            "cell_input_fn": lambda inputs, attention: inputs * attention[:, :2],
            "attention_fn": source("attention_wrapper")._compute_attention,
            "initial_cell_state": tf.nn.rnn_cell.LSTMStateTuple(*[unsized(wave(2, 3))[:, :3]] * 2),
        },
    ),
}


@pytest.mark.keras
@pytest.mark.parametrize("name", ATTENTION)
def test_attention(name, like_1_15):
    s = tf.contrib.seq2seq
    memory = tf.placeholder_with_default(tf.get_variable("memory", [2, 4, 2]), [None, None, 2])
    mechanism, options = ATTENTION[name](s, memory, unsized([4, 2]))
    for part in tf.nest.flatten(options.get("initial_cell_state", ())):
        part.set_shape([None, UNITS])
    inner = tf.nn.rnn_cell.BasicLSTMCell(UNITS)
    cell = s.AttentionWrapper(inner, mechanism, alignment_history=name == "luong", **options)
    start = cell.zero_state(tf.shape(memory)[0], tf.float32)
    decoder = s.BasicDecoder(cell, teacher(s), start)
    results = s.dynamic_decode(decoder, impute_finished=name == "luong", parallel_iterations=1)
    like_1_15(observe(results, gradients=name == "luong"), atol=1e-4)


@pytest.mark.keras
def test_gradients_of_mechanisms(like_1_15):
    s, query = tf.contrib.seq2seq, tf.get_variable("query", [2, UNITS])
    memory = tf.get_variable("memory", [2, 4, 2]), [4, 2]
    every = [*mechanisms(s, *memory), s.BahdanauMonotonicAttention(2, *memory)]
    like_1_15(observe([m(query, m.initial_state(2, tf.float32))[0] for m in every]), atol=1e-5)


@pytest.mark.keras
def test_monotonic_attention(like_1_15):
    s = tf.contrib.seq2seq
    chances, before = tf.sigmoid(tf.get_variable("scores", [2, 4])), np.abs(wave(2, 4)) / 3
    modes = ("recursive", "parallel", "hard")
    results = [s.monotonic_attention(chances, before, mode) for mode in modes]
    results.append(s.safe_cumprod(chances * [1.0, 1.0, 0.0, 1.0], axis=1))
    like_1_15(observe(results), atol=1e-5)


def beam_search(sized=unsized, history=False, beams=3, **options):
    s = tf.contrib.seq2seq
    memory, lengths, state = s.tile_batch(
        (sized(wave(2, 4, 2)), sized([4, 2]), tf.constant(wave(2, UNITS))), beams
    )
    attention = s.LuongAttention(UNITS, memory, lengths, scale=True)
    cell = s.AttentionWrapper(tf.nn.rnn_cell.GRUCell(UNITS), attention, UNITS, history)
    start = cell.zero_state(tf.shape(memory)[0], tf.float32).clone(cell_state=state)
    top = tf.nn.rnn_cell.BasicLSTMCell(2)
    stack = tf.nn.rnn_cell.MultiRNNCell([cell, top])
    start = start, top.zero_state(tf.shape(memory)[0], tf.float32)
    layer = tf.layers.Dense(TOKENS, name="logits")
    decoder = s.BeamSearchDecoder(
        stack, table(), sized([0, 2]), END, start, beams, layer, **options
    )
    return s.dynamic_decode(decoder, maximum_iterations=6)


SEARCHES = {
    "penalties": {"length_penalty_weight": 1.5, "coverage_penalty_weight": 0.3, "history": True},
    "known sizes": {"sized": tf.constant, "history": True, "length_penalty_weight": 3.0},
}


@pytest.mark.keras
@pytest.mark.parametrize("name", SEARCHES)
def test_beam_search(name, like_1_15):
    results = beam_search(**SEARCHES[name])
    observed = observe(results, gradients=False)
    observed["sorted"] = tf.is_tensor(results[1].cell_state[0].alignment_history)
    like_1_15(observed, atol=1e-5)


def test_gather_tree(like_1_15):
    random = np.random.RandomState(0)
    ids, parents = random.randint(0, 6, (5, 4, 3)), random.randint(0, 3, (5, 4, 3))
    parents[0] = parents[3:, 1] = -1  # These lie outside every path.
    given = unsized(ids), unsized(parents), [5, 3, 0, 9], END
    like_1_15(observe(tf.contrib.seq2seq.gather_tree(*given), gradients=False))


@pytest.mark.keras
def test_a_checkpoint_of_1_15_loads(like_1_15):
    """`python test_contrib_sequences.py` on 1.15 writes the checkpoint."""
    ids = beam_search(length_penalty_weight=1.5)[0].predicted_ids
    with session() as running:
        tf.train.Saver().restore(running, SAVED)
        like_1_15(running.run(ids))


def test_a_saved_graph_with_beam_search_runs(like_1_15, tmp_path):
    tf.contrib.seq2seq.gather_tree  # noqa: B018 (On 1.15 this registers the op.)
    saved = gzip.decompress(Path(SAVED + ".meta.gz").read_bytes())
    saver = tf.train.import_meta_graph(tf.MetaGraphDef.FromString(saved))
    with session() as running:
        saver.restore(running, SAVED)
        like_1_15(running.run("ids:0"))
        again = saver.save(running, str(tmp_path / "again"))
        expected = running.run("ids:0")
    with tf.Graph().as_default(), session() as running:
        tf.train.import_meta_graph(again + ".meta").restore(running, again)
        np.testing.assert_array_equal(running.run("ids:0"), expected)


@pytest.mark.keras
@pytest.mark.overlay
def test_mistakes_are_named():
    s, cell, memory = tf.contrib.seq2seq, tf.nn.rnn_cell.GRUCell(UNITS), tf.ones([2, 4, 2])
    with pytest.raises(ValueError, match="tile_batch"):
        s.BeamSearchDecoder(cell, table(), [0, 0], END, tf.ones([2, UNITS]), 3)
    with pytest.raises(tf.errors.InvalidArgumentError, match="tile_batch"):
        s.AttentionWrapper(cell, s.LuongAttention(UNITS, memory)).zero_state(6, tf.float32)
    with pytest.raises(ValueError, match="num_units"):
        s.LuongAttention(2, memory)(tf.ones([2, UNITS]), None)
    with pytest.raises(ValueError, match="start_tokens"):
        s.GreedyEmbeddingHelper(tf.ones([3, 2]), 0, END)
    with pytest.raises(TypeError, match="output_layer"):
        s.BasicDecoder(cell, teacher(s), None, output_layer=tf.tanh)
    with pytest.raises(tf.errors.InvalidArgumentError, match="memory_sequence_length"):
        s.LuongAttention(UNITS, memory, [4, 0])(tf.ones([2, UNITS]), None)


def symbols(count):
    return [tf.constant([step, 3 - step]) for step in range(count)]


def lstm():
    return tf.nn.rnn_cell.BasicLSTMCell(2)


def rnn():
    return tf.nn.rnn_cell.BasicRNNCell(2)


def projection():
    return tf.get_variable("w", [2, 4]), tf.get_variable("b", [4])


def switch(value):
    return tf.placeholder_with_default(value, [])


def buckets(s, **options):
    def model(sources, targets):
        return s.embedding_attention_seq2seq(sources, targets, rnn(), 4, 4, 2)

    given = symbols(2), symbols(2), symbols(2), [tf.constant([1.0, 0.5])] * 2
    return s.model_with_buckets(*given, [(1, 1), (2, 2)], model, **options)


MODELS = {
    "embedding": lambda s, a, b: s.embedding_rnn_seq2seq(a, b, lstm(), 4, 5, 3),
    "embedding, switched": lambda s, a, b: s.embedding_rnn_seq2seq(
        a, b, lstm(), 4, 4, 3, projection(), switch(True)
    ),
    "tied": lambda s, a, b: s.embedding_tied_rnn_seq2seq(a, b, rnn(), 5, 3, 4, None, True),
    "tied, switched": lambda s, a, b: s.embedding_tied_rnn_seq2seq(
        a, b, rnn(), 4, 3, feed_previous=switch(False)
    ),
    "attention": lambda s, a, b: s.embedding_attention_seq2seq(
        a, b, lstm(), 4, 4, 3, 2, projection(), True, initial_state_attention=True
    ),
    "attention, switched": lambda s, a, b: s.embedding_attention_seq2seq(
        a, b, rnn(), 4, 5, 3, feed_previous=switch(True)
    ),
    "attention decoder": lambda s, a, b: s.attention_decoder(
        [tf.ones([2, 3])] * 2, tf.ones([2, 2]), unsized(wave(2, 3, 4)), rnn(), 5, scope="own"
    ),
    "one to many": lambda s, a, b: s.one2many_rnn_seq2seq(
        a, {"x": b, 2: a}, rnn(), {"x": rnn(), 2: rnn()}, 4, {"x": 4, 2: 5}, 3, switch(True)
    ),
    "buckets": lambda s, a, b: buckets(s, per_example_loss=True),
}


@pytest.mark.keras
@pytest.mark.parametrize("name", MODELS)
def test_legacy_model(name, like_1_15):
    results = MODELS[name](tf.contrib.legacy_seq2seq, symbols(2), symbols(2))
    if name == "one to many":
        results = [list(part.values()) for part in results]
    like_1_15(observe(results, gradients=name not in ("buckets", "attention, switched")), atol=1e-4)


if __name__ == "__main__":
    tf.identity(beam_search(length_penalty_weight=1.5)[0].predicted_ids, "ids")
    with session() as writing:
        set_variables(writing)
        writer = tf.train.Saver()
        writer.save(writing, SAVED, write_meta_graph=False, write_state=False)
    meta_graph = writer.export_meta_graph().SerializeToString()
    Path(SAVED + ".meta.gz").write_bytes(gzip.compress(meta_graph))
