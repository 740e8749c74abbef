"""Whose plain `tf.` names a file means, and what `check` says of ops that have changed."""

import json
from pathlib import Path

import pytest
from source_support import HEAD, write

from tfbridge._cli import main
from tfbridge._v1.behaviour import CHANGES
from tfbridge._v1.dialect import Classifier
from tfbridge._v1.plain_names import Meaning

COMPAT = "x = tf.compat.v1.placeholder(tf.float32)\n"
DROPOUT = "tf.nn.dropout(x, keep)\n"
CONVERTED = COMPAT + "tf.nn.dropout(x, 1 - (keep))\n"


def codes(path, capsys):
    main(["check", "--format", "json", "--select", "TB3,TB102", str(path)])
    return [finding["code"] for finding in json.loads(capsys.readouterr().out)["findings"]]


@pytest.mark.parametrize(
    ("script", "module", "meaning"),
    [
        ("", DROPOUT, Meaning.TF1),
        ("", COMPAT + DROPOUT + "tf.log(x)", Meaning.TF1),
        ("", COMPAT + DROPOUT + "tf.reduce_sum(x, keep_dims=True)", Meaning.TF1),
        ("tf.Session()", COMPAT + DROPOUT, Meaning.TF1),
        ("tf.Session()", CONVERTED, Meaning.TF2),
        ("", CONVERTED + "tf.optimizers.Adam", Meaning.TF2),
        ("", COMPAT + "tf.reduce_sum(input_tensor=tf.image.resize(x, size))", Meaning.TF2),
        (CONVERTED, "tf.image.resize(x, size)", Meaning.TF2),
        ("", COMPAT + DROPOUT, Meaning.UNCLEAR),
        ("tf.Session()", "tf.nn.dropout(x, 1 - (rate))", Meaning.TF1),
        (CONVERTED, "tf.nn.dropout(x, 1 - (keep))", Meaning.TF2),
        ("", "tf.nn.dropout(x, 1 - (keep))", Meaning.UNCLEAR),
        ("tf.Session()", "tf.compat.v1.disable_eager_execution()\n" + DROPOUT, Meaning.TF1),
        (COMPAT, DROPOUT, Meaning.UNCLEAR),
        ("", CONVERTED + "tf.log(x)", Meaning.UNCLEAR),
    ],
)
def test_the_meaning_of_a_module(tmp_path, capsys, script, module, meaning):
    script = write(tmp_path, "script.py", f"{HEAD}import model\n{script}")
    module = write(tmp_path, "model.py", HEAD + module)
    assert Classifier().meaning_of(str(module), [str(script)]) is meaning
    assert codes(module, capsys) == ["TB303"] * (meaning is Meaning.UNCLEAR)


def test_migrate_leaves_a_converted_file_its_names(tmp_path):
    script = write(tmp_path, "script.py", HEAD + CONVERTED)
    assert main(["migrate", "--write", str(script)]) == 0
    assert script.read_text() == HEAD + CONVERTED


@pytest.mark.parametrize(
    ("affected", "unaffected"),
    [
        ("tf.reduce_max(tf.where(m, x, np.nan * x))", "tf.reduce_max(x)"),
        ("tf.divide(3, 2)", "tf.divide(x, 2)"),
        ("tf.nn.fused_batch_norm(x, a, b, epsilon=1e-6)", "tf.nn.fused_batch_norm(x, a, b)"),
        (
            "tf.image.per_image_standardization(tf.image.decode_png(x))",
            "tf.image.per_image_standardization(tf.to_float(tf.image.decode_png(x)))",
        ),
        ("tf.nn.dropout(x, 0.5)\nrun('dropout/mul_1:0')", "tf.nn.dropout(x, 0.5)\nrun('y:0')"),
    ],
)
def test_a_changed_op_is_reported_where_it_can_matter(tmp_path, capsys, affected, unaffected):
    assert codes(write(tmp_path, "a.py", HEAD + affected), capsys) == ["TB302"]
    assert codes(write(tmp_path, "b.py", HEAD + unaffected), capsys) == []


def test_the_manual_shows_each_change():
    page = (Path(__file__).parents[2] / "docs/reference/v1-behaviour.md").read_text("utf-8")
    for key, change in CHANGES.items():
        names = ", ".join(f"`{name}`" for name in change.names.split())
        assert f"| {key} | {names} | {change.differs} |" in page
