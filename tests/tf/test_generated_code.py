"""AutoGraph's generated files are told from the user's by what is in them."""

import tensorflow as tf

from tfbridge._base.user_code import last_user_line


def double(x):
    return 2 * x


def test_a_file_that_autograph_wrote_is_not_the_users():
    generated = tf.autograph.to_graph(double).__code__.co_filename
    assert last_user_line([(__file__, 1), (generated, 2)]) == (__file__, 1)


def test_a_users_file_may_be_named_like_one(tmp_path):
    path = tmp_path / "tmp_trainer.py"
    path.write_text("def train(flag__): pass\n")
    assert last_user_line([(__file__, 1), (str(path), 2)]) == (str(path), 2)
