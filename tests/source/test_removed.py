"""TB104 for the libraries around TensorFlow."""

import json

from tfbridge._cli import main

SCRIPT = """\
import numpy as np, scipy.misc, tensorflow as tf
from PIL import Image
from sklearn.externals import joblib
from sklearn.preprocessing import Imputer, scale
from xml.etree import ElementTree
tf.placeholder("float32")
pixels = scipy.misc.imread("a.png")
Image.open("a.png").resize((2, 2), Image.ANTIALIAS)
np.fromstring(pixels.tostring(), "uint8")
np.fromstring("1 2", sep=" "), ElementTree.tostring(root), Image.BICUBIC
"""


def test_removed_names_are_reported_and_only_those_that_stay_gone_block(tmp_path, capsys):
    (tmp_path / "train.py").write_text(SCRIPT)
    main(["check", "--format", "json", str(tmp_path)])
    report = json.loads(capsys.readouterr().out)
    found = [finding for finding in report["findings"] if finding["code"] == "TB104"]
    assert [finding["line"] for finding in found] == [3, 4, 7, 8, 9, 9]
    assert "SimpleImputer" in found[1]["message"]
    assert "brings it back" not in found[1]["message"]
    assert "brings it back" in found[2]["message"]
    assert [finding["line"] for finding in found if finding["blocks"]] == [4]
    assert report["summary"]["needs"] == ["numpy<2.3"]


def test_migrate_renames_only_what_stayed_in_its_module(tmp_path):
    script = tmp_path / "train.py"
    script.write_text(SCRIPT + "scipy.misc.comb(3, 2), np.warnings\n")
    main(["migrate", "--write", str(script)])
    for kept in ("(2, 2), Image.LANCZOS)", "scipy.misc.imread(", "misc.comb(3, 2), np.warnings"):
        assert kept in script.read_text()
