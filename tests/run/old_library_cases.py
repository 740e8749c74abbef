"""Calls as 1.x code makes them, for test_old_libraries.py.

`python old_library_cases.py` records their results. It needs Python 3.7 with the releases in
`RECORDED_WITH`, and does not use tfbridge.
"""

import importlib
import io
import json
import tempfile
from pathlib import Path

import numpy as np

RECORDING = Path(__file__).parent / "recordings" / "old_libraries.json"
RECORDED_WITH = {"numpy": "1.18", "scipy": "1.2", "pandas": "0.24", "sklearn": "0.19", "h5py": "2"}
CASES = {}


def case(*needs):
    def register(function):
        CASES[function.__name__] = function, needs
        return function

    return register


def plain(value):
    if isinstance(value, np.ndarray):
        return [value.dtype.name, list(value.shape), plain(value.ravel().tolist())]
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    if hasattr(value, "axes"):
        return [[list(map(str, axis)) for axis in value.axes], plain(value.values.tolist())]
    return value.item() if isinstance(value, np.generic) else value


def pixels(shape, dtype="float32"):
    return (np.random.RandomState(0).randn(*shape) * 60 + 100).clip(0, 255).astype(dtype)


@case("scipy", "PIL")
def bytescale():
    from scipy.misc import bytescale

    limits = [{}, {"cmin": 50, "cmax": 150.5}, {"high": 200, "low": 20}, {"cmax": 300}]
    kinds = ["float32", "float64", "int32", "uint8", "uint16"]
    results = [bytescale(pixels((9,), kind), **given) for kind in kinds for given in limits]
    return [*results, bytescale(np.ones(2))]


@case("scipy", "PIL")
def imresize():
    import scipy.misc

    resize, colour = scipy.misc.imresize, pixels((5, 6, 3))
    filters = ["nearest", "lanczos", "bilinear", "bicubic", "cubic"]
    return [
        *(resize(colour, (2, 3), interp) for interp in filters),
        *(resize(pixels((5, 6), "uint8"), size) for size in (50, 0.7, [3, 2], (2, 2, 3))),
        resize(pixels((3, 5, 6)), np.array([2, 2])),
        resize(pixels((5, 6, 4)), (2, 2)),
        resize(pixels((2, 2)), (4, 4), "nearest", mode="F"),
    ]


@case("scipy", "PIL")
def rotate_and_filter():
    from scipy import misc

    grey = pixels((5, 5))
    return [misc.imrotate(grey, 30), misc.imfilter(grey, "edge_enhance")]


@case("scipy", "PIL")
def toimage():
    from scipy.misc.pilutil import fromimage, toimage

    grey, palette = pixels((2, 3)), np.arange(768).reshape(256, 3) % 251
    images = [
        *(toimage(grey, mode=mode) for mode in (None, "L", "P", "F", "I", "1")),
        toimage(grey, pal=palette),
        toimage(grey, cmin=0.0, cmax=400),
        toimage(pixels((2, 3, 2))),
        toimage(pixels((3, 2, 3)), channel_axis=2, mode="YCbCr"),
    ]
    return [(image.mode, fromimage(image)) for image in images]


@case("scipy", "PIL")
def save_and_read():
    import scipy.ndimage
    from PIL import Image
    from scipy.misc import imread, imsave

    with tempfile.TemporaryDirectory() as folder:
        colour, deep = f"{folder}/colour.png", f"{folder}/deep.png"
        imsave(colour, pixels((3, 2, 3)) / 255)
        Image.frombytes("I;16", (2, 1), b"\1\2\3\4").save(deep)
        read = [imread(colour), imread(colour, True), imread(colour, mode="L"), imread(deep)]
        return [*read, scipy.ndimage.imread(colour, mode="RGBA")]


@case("scipy")
def moved_in_scipy():
    import scipy.sparse
    from scipy.misc import comb, logsumexp
    from scipy.sparse.linalg.eigen.arpack import eigsh

    starred = {"__name__": __name__, "__file__": __file__}
    exec("from scipy.misc import *", starred)
    matrix = scipy.sparse.csr_matrix(np.diag([1.0, 2, 3]))
    numbers = [comb(5, 2), logsumexp([0, 0]), eigsh(matrix, 1)[0][0], starred["factorial"](4)]
    return [[round(float(number), 6) for number in numbers], matrix.A, scipy.zeros(1)]


@case("PIL")
def pillow():
    from PIL import Image, ImageDraw, ImageFont

    image = Image.fromarray(pixels((4, 4), "uint8"))
    font = getattr(ImageFont, "load_default_imagefont", ImageFont.load_default)()
    sizes = [font.getsize("cat"), ImageDraw.Draw(image).textsize("a\ncat", font)]
    filters = Image.ANTIALIAS, Image.CUBIC, Image.LINEAR
    return [sizes, [np.array(image.resize((2, 2), each)) for each in filters]]


@case()
def python():
    import base64
    import inspect
    import random
    from fractions import Fraction, gcd

    pairs = [(12, 18), (-12, 18), (12, -18), (-4, 0), (0, 0), (1.5, 1.0)]
    spec = inspect.getargspec(lambda a, b=1, *c, **d: None)
    random.seed(np.int64(-7))
    order = list(range(6))
    random.shuffle(order, random.random)
    return [
        [gcd(*pair) for pair in pairs],
        str(gcd(Fraction(1, 2), Fraction(1, 3))),
        [spec.args, spec.varargs, spec.keywords, spec.defaults],
        [order, random.sample({3, 4, 5}, 2), random.randint(0, 1e3), random.randrange(8 / 2)],
        base64.encodestring(b"a").decode(),
    ]


@case()
def unequal_shapes():
    weights = [np.ones((3, 2)), np.zeros(2)]
    single, several = io.BytesIO(), io.BytesIO()
    np.save(single, weights)
    np.savez(several, weights, named=weights)
    single.seek(0), several.seek(0)
    archive = np.load(several, allow_pickle=True)
    np.random.seed(0)
    shuffled = np.random.permutation([[1], [2, 3], []])
    loaded = [np.load(single, allow_pickle=True), archive["arr_0"], archive["named"]]
    return [*loaded, np.shape(weights), shuffled]


@case()
def numpy_arguments():
    starred = {"__name__": __name__, "__file__": __file__}
    exec("from numpy import *\nfound = max(1, 2), mat([1.0]).shape, int is type(1)", starred)
    return [
        np.array([1.0], copy=False),
        np.vstack(np.ones(2) * n for n in range(2)),
        np.stack(map(np.ones, [1, 1]), axis=1),
        np.fromstring(b"\1\2", np.uint8),
        np.fromstring("1 2", sep=" "),
        np.lib.pad(np.ones(1), 1, "constant"),
        starred["found"],
    ]


@case("pandas")
def pandas():
    import pandas as pd

    frame = pd.DataFrame({"a": [1, 2, 3], "b": [4, 5, 6]}, [2, 1, 0])
    named = pd.DataFrame({"a": [1, 2, 3], "b": [4, 5, 6]}, ["x", "y", "z"])
    changed = frame.copy()
    changed.ix[0, 1] = 9
    return [
        [frame.as_matrix(), frame.as_matrix(["b"]), frame["a"].as_matrix()],
        [frame.ix[0], frame.ix[:, 1:], frame.ix[2:1, 0], frame.ix[0, 1], frame.ix[[0], "a"]],
        [named.ix[0], named.ix[:2, "b"], named.ix["y", -1], named.ix[named.a > 1, [0]], changed],
        [frame.append(frame), frame.append({"a": 7, "b": 8}, ignore_index=True)],
        [frame["a"].append(frame["b"]), frame.drop("a", 1), list(frame["a"].iteritems())],
    ]


@case("sklearn")
def scikit_learn():
    from sklearn import cross_validation
    from sklearn.cross_validation import KFold
    from sklearn.externals import joblib
    from sklearn.utils.linear_assignment_ import linear_assignment

    return [
        cross_validation.train_test_split(list(range(9)), random_state=1),
        list(KFold(7, shuffle=True, random_state=2)),
        linear_assignment(np.array([[4, 1, 3], [2, 0, 5], [3, 2, 2]])),
        joblib.Parallel()(joblib.delayed(abs)(n) for n in (-1, -2)),
    ]


@case("h5py")
def hdf5():
    import h5py

    with tempfile.TemporaryDirectory() as folder:
        for name in "ab":
            with h5py.File(f"{folder}/data.h5") as file:
                file[name] = np.ones(2)
        with h5py.File(f"{folder}/data.h5", "r") as file:
            return [list(file), file["a"].value]


if __name__ == "__main__":
    for package, release in RECORDED_WITH.items():
        assert importlib.import_module(package).__version__.startswith(f"{release}."), package
    lines = [f'"{name}": {json.dumps(plain(run()))}' for name, (run, _) in CASES.items()]
    RECORDING.write_text('{\n"version": 1,\n' + ",\n".join(lines) + "\n}\n")
