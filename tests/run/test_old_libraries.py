"""What `run` brings back of Python and the libraries around TensorFlow."""

import configparser
import importlib.util
import json
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from old_library_cases import CASES, RECORDING, plain

from tfbridge._run.aliases import restore_aliases
from tfbridge._run.old_libraries import finder, offers
from tfbridge._run.old_libraries.advice import advice_for
from tfbridge._v1.library_names import MOVED, NUMPY_CAP

pytestmark = pytest.mark.filterwarnings("ignore")
NUMPY = tuple(map(int, np.__version__.split(".")[:2]))


def undo():
    offers.OFFERS.undo()
    finder.FINDER.undo()


@pytest.fixture(autouse=True)
def _restored():
    restore_aliases(("chosen",))
    yield
    undo()


def in_package(package, code):
    """The variables after `code` has run as a module of an installed package."""
    names = {"__name__": package, "__file__": f"/site-packages/{package}/__init__.py"}
    exec(code, names)
    return names


@pytest.mark.parametrize("name", CASES)
def test_results_are_those_of_the_old_releases(name):
    function, needs = CASES[name]
    for package in needs:
        pytest.importorskip(package)
    assert plain(function()) == json.loads(RECORDING.read_text())[name]


def test_every_moved_name_is_found():
    for name in MOVED:
        module, _, member = name.rpartition(".")
        if importlib.util.find_spec(name.partition(".")[0]):
            assert hasattr(importlib.import_module(module), member), name


def test_arguments_that_numpy_1_18_already_refused():
    assert np.linspace(0, 1, 7 / 2).tolist() == [0, 0.5, 1]
    with np.printoptions():
        np.set_printoptions(threshold=np.nan)
        assert "..." not in str(np.zeros(2000))


@pytest.mark.parametrize(
    ("floats", "stored"),
    [([0.2, 0.5, 0.6], [51, 127, 153]), ([-1, 0, 4], [0, 51, 255]), ([7, 7, 7], [7, 7, 7])],
)
def test_imageio_writes_floats_as_bytes(tmp_path, floats, stored):
    imageio = pytest.importorskip("imageio")
    imageio.imwrite(tmp_path / "row.png", np.array([floats], "float32"))
    assert imageio.v2.imread(tmp_path / "row.png").tolist() == [stored]


def test_a_pickle_is_loaded_only_if_the_script_allows_it(tmp_path):
    np.save(tmp_path / "net.npy", {"conv": 3})
    with pytest.raises(ValueError, match="allow_pickle"):
        np.load(tmp_path / "net.npy")
    assert np.load(tmp_path / "net.npy", allow_pickle=True).item() == {"conv": 3}


def test_yaml_needs_no_loader():
    yaml = pytest.importorskip("yaml")
    assert yaml.load("size: !!python/tuple [1, 2]") == {"size": (1, 2)}
    assert list(yaml.load_all("1\n---\n2")) == [1, 2]
    assert yaml.safe_load("a: 1") == {"a": 1}


def test_matplotlib():
    pytest.importorskip("matplotlib")
    from matplotlib import cm, figure
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    canvas = FigureCanvasAgg(figure.Figure((1, 1), dpi=2, facecolor="red"))
    canvas.set_window_title("loss")
    canvas.draw()
    assert canvas.tostring_rgb() == b"\xff\0\0" * 4
    assert cm.get_cmap("gray", 2)(1) == (1, 1, 1, 1)
    axes = canvas.figure.gca(projection="polar")
    assert axes.name == "polar"
    assert canvas.figure.gca(projection="polar") is axes


def test_libraries_keep_the_installed_numpy_and_pandas():
    pytest.importorskip("pandas")
    code = "import numpy, pandas\nseen = numpy.linspace, hasattr(pandas.Series, 'ix')"
    restored, installed = (in_package(name, code)["seen"] for name in ("chosen", "other"))
    undo()
    assert installed == (np.linspace, False)
    assert restored[0] is not np.linspace
    assert restored[1]


@pytest.mark.parametrize(
    ("module", "name", "arguments", "result"),
    [
        (np, "linspace", (0, 1, 2), [0, 1]),
        (np, "array", ([3],), [3]),
        (random, "sample", ([4], 1), [4]),
    ],
)
def test_a_script_can_wrap_a_restored_function(monkeypatch, module, name, arguments, result):
    old = getattr(module, name)
    with monkeypatch.context() as patch:
        patch.setitem(vars(module), name, lambda *given: old(*given))
        assert list(getattr(module, name)(*arguments)) == result
    assert name in dir(module)


def test_old_packages_get_the_standard_library():
    assert in_package("networkx", "from fractions import gcd")["gcd"](4, 6) == 2


def test_nothing_is_imported_in_advance():
    code = (
        "import sys; from tfbridge._run.aliases import restore_aliases; restore_aliases();"
        "print({'h5py', 'matplotlib', 'pandas', 'PIL', 'scipy', 'sklearn'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b"set()"


def advice(code, package=None):
    with pytest.raises(Exception) as caught:  # noqa: PT011
        in_package(package, code) if package else exec(code, dict(globals()))
    return advice_for(caught.value) or ""


def test_advice_on_a_name_that_stays_missing():
    pytest.importorskip("sklearn")
    assert "n_splits" in advice("from sklearn.cross_validation import StratifiedKFold")
    assert "SimpleImputer" in advice("from sklearn.preprocessing import Imputer")
    assert advice("from sklearn.preprocessing import Misspelt") == ""
    assert advice("raise TypeError") == advice("np.ones(1).misspelt") == ""


@pytest.mark.skipif(NUMPY < (2, 4), reason="Only a NumPy past the cap fails in these ways")
def test_advice_on_a_numpy_past_the_cap():
    for code in ("np.ones(1).tostring()", "float(np.ones(1))", "np.ones(2)[0] = np.ones(1)"):
        assert "pip install" in advice(code)
        assert NUMPY_CAP in advice(code)


@pytest.mark.skipif(NUMPY < (1, 24), reason="This NumPy has np.float")
def test_advice_on_an_installed_package_that_needs_old_names():
    assert "--legacy gym" in advice("import numpy; numpy.float", "gym")


@pytest.mark.skipif(bool(importlib.util.find_spec("imghdr")), reason="This Python has imghdr")
def test_advice_on_a_module_that_a_package_supplies():
    assert "standard-imghdr" in advice("import imghdr")


def test_the_advised_cap_is_the_legacy_extras():
    setup = configparser.ConfigParser()
    setup.read(Path(__file__).parents[2] / "setup.cfg")
    assert NUMPY_CAP in setup["options.extras_require"]["legacy"].split()
