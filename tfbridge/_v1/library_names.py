"""What Python and the libraries around TensorFlow have removed since 1.15's day.

`run` and `check` both read these tables. The names at the top of NumPy are in `numpy_names`.
"""

from __future__ import annotations


def _moved(old: str, new: str, names: str) -> dict[str, str]:
    return {f"{old}.{name}": f"{new}.{name}" for name in names.split()}


# The same object, under another name.
MOVED = {
    "base64.decodestring": "base64.decodebytes",
    "base64.encodestring": "base64.encodebytes",
    "configparser.SafeConfigParser": "configparser.ConfigParser",
    "time.clock": "time.process_time",
    "numpy.lib.pad": "numpy.pad",
    "numpy.warnings": "warnings",
    **_moved("numpy", "numpy.exceptions", "AxisError ComplexWarning VisibleDeprecationWarning"),
    "PIL.PILLOW_VERSION": "PIL.__version__",
    "PIL.Image.ANTIALIAS": "PIL.Image.LANCZOS",
    "PIL.Image.CUBIC": "PIL.Image.BICUBIC",
    "PIL.Image.LINEAR": "PIL.Image.BILINEAR",
    "matplotlib.cm.get_cmap": "matplotlib.pyplot.get_cmap",
    "pandas.io.json.json_normalize": "pandas.json_normalize",
    "pandas.np": "numpy",
    **_moved("scipy", "numpy", "arange argmax argsort array asarray concatenate cos dot exp"),
    **_moved("scipy", "numpy", "float32 float64 inf int32 interp linspace maximum mean minimum"),
    **_moved("scipy", "numpy", "nan ndarray newaxis ones pi random sin std sum where zeros"),
    **_moved("scipy", "numpy.emath", "log log2 log10 sqrt"),
    "scipy.integrate.cumtrapz": "scipy.integrate.cumulative_trapezoid",
    "scipy.integrate.trapz": "scipy.integrate.trapezoid",
    "scipy.misc.pade": "scipy.interpolate.pade",
    **_moved("scipy.misc", "scipy.special", "comb factorial logsumexp"),
    **_moved("scipy.signal", "scipy.signal.windows", "bartlett blackman boxcar gaussian hamming"),
    **_moved("scipy.signal", "scipy.signal.windows", "blackmanharris hann kaiser triang tukey"),
    **_moved("scipy.signal", "scipy.signal.windows", "barthann bohman chebwin cosine exponential"),
    **_moved("scipy.signal", "scipy.signal.windows", "flattop general_gaussian nuttall parzen"),
    "scipy.signal.hanning": "scipy.signal.windows.hann",
    "sklearn.cross_validation.train_test_split": "sklearn.model_selection.train_test_split",
    "sklearn.grid_search.ParameterGrid": "sklearn.model_selection.ParameterGrid",
}

_IMAGE_FUNCTIONS = {
    "bytescale": "skimage.exposure.rescale_intensity",
    "fromimage": "np.array(image)",
    "imfilter": "PIL.Image.Image.filter",
    "imread": "np.array(PIL.Image.open(path))",
    "imresize": "PIL.Image.Image.resize",
    "imrotate": "PIL.Image.Image.rotate",
    "imsave": "PIL.Image.Image.save",
    "toimage": "PIL.Image.fromarray",
}
# `run` has its own code for these. Each is given with the nearest thing to write.
REWRITTEN = {
    "fractions.gcd": "math.gcd",
    "inspect.getargspec": "inspect.getfullargspec",
    **{f"scipy.misc.{name}": new for name, new in _IMAGE_FUNCTIONS.items()},
    **{f"scipy.misc.pilutil.{name}": new for name, new in _IMAGE_FUNCTIONS.items()},
    "scipy.ndimage.imread": _IMAGE_FUNCTIONS["imread"],
    "sklearn.cross_validation.KFold": "sklearn.model_selection.KFold(n_splits).split(x)",
    "sklearn.utils.linear_assignment_.linear_assignment": (
        "np.transpose(scipy.optimize.linear_sum_assignment(costs))"
    ),
}

# Modules whose public names are all in another.
MOVED_MODULES = {
    # A pickled Tokenizer names one of these.
    "keras_preprocessing": "keras.preprocessing",
    "keras_preprocessing.image": "keras.preprocessing.image",
    "keras_preprocessing.sequence": "keras.preprocessing.sequence",
    "keras_preprocessing.text": "keras.preprocessing.text",
    # networkx 1.11 imports these.
    "lib2to3": "fissix",
    **_moved("lib2to3", "fissix", "fixes fixes.fix_unicode pgen2 pgen2.parse pgen2.tokenize"),
    "lib2to3.refactor": "fissix.refactor",
    "scipy.sparse.linalg.eigen.arpack": "scipy.sparse.linalg",
    "sklearn.datasets.samples_generator": "sklearn.datasets",
    "sklearn.externals.joblib": "joblib",
    "sklearn.externals.six": "six",
    "sklearn.externals.six.moves": "six.moves",
    "sklearn.linear_model.logistic": "sklearn.linear_model",
    "sklearn.manifold.t_sne": "sklearn.manifold",
    "sklearn.metrics.classification": "sklearn.metrics",
    "sklearn.metrics.ranking": "sklearn.metrics",
    "sklearn.metrics.scorer": "sklearn.metrics",
    "sklearn.preprocessing.data": "sklearn.preprocessing",
    "sklearn.preprocessing.label": "sklearn.preprocessing",
}
# Modules that are gone, or about to go, and come back with only the names above.
PARTIAL_MODULES = (
    "scipy.misc",
    "scipy.misc.pilutil",
    "sklearn.cross_validation",
    "sklearn.grid_search",
    "sklearn.utils.linear_assignment_",
)

# Modules that a package supplies.
PACKAGES = {
    "audioop": "audioop-lts",
    "cgi": "legacy-cgi",
    "distutils": "setuptools",
    "fissix": "fissix",
    "imghdr": "standard-imghdr",
    "imp": "zombie-imp",
    "keras_applications": "keras-applications",
    "pipes": "standard-pipes",
    "pkg_resources": "setuptools<81",
}

_MODEL_SELECTION = (
    "Import it from sklearn.model_selection. There a splitter takes `n_splits` and gets the data "
    "in `split(x, y)`, and `cv` is 5 unless you give the old 3."
)
# What does not come back, with the edit. A method is listed under its package and class.
GONE = {
    "cgi.escape": "Write `html.escape(text, quote=False)`.",
    "matplotlib.mlab.bivariate_normal": "Use `scipy.stats.multivariate_normal.pdf`.",
    "matplotlib.mlab.normpdf": "Write `scipy.stats.norm.pdf(x, mean, deviation)`.",
    "matplotlib.pyplot.hold": "Delete the call. For `hold(False)`, call `cla()` before each plot.",
    "networkx.DiGraph.node": "Write `graph.nodes`.",
    "networkx.Graph.node": "Write `graph.nodes`.",
    "networkx.from_numpy_matrix": "Write `from_numpy_array`.",
    "networkx.from_scipy_sparse_matrix": "Write `from_scipy_sparse_array`.",
    "networkx.to_numpy_matrix": "Write `np.asmatrix(to_numpy_array(graph))`.",
    "numpy.ndarray.itemset": "Write `array[index] = value`.",
    "numpy.ndarray.newbyteorder": "Write `array.view(array.dtype.newbyteorder())`.",
    "numpy.ndarray.ptp": "Write `np.ptp(array)`.",
    "pandas.DataFrame.from_csv": "Write `pd.read_csv(path, index_col=0, parse_dates=True)`.",
    "pandas.DataFrame.get_value": "Write `frame.at[row, column]`.",
    "pandas.DataFrame.set_value": "Write `frame.at[row, column] = value`.",
    "pandas.Panel": "Use a DataFrame with a MultiIndex.",
    "pandas.rolling_mean": "Write `series.rolling(window).mean()`.",
    "scipy.misc.imshow": "Use `matplotlib.pyplot.imshow`.",
    "skimage.measure.compare_mse": "Use `skimage.metrics.mean_squared_error`.",
    "skimage.measure.compare_psnr": "Use `skimage.metrics.peak_signal_noise_ratio`.",
    "skimage.measure.compare_ssim": "Use `skimage.metrics.structural_similarity`.",
    **{
        f"sklearn.cross_validation.{name}": _MODEL_SELECTION
        for name in (
            *("LeaveOneOut", "ShuffleSplit", "StratifiedKFold", "StratifiedShuffleSplit"),
            *("cross_val_predict", "cross_val_score"),
        )
    },
    "sklearn.datasets.fetch_mldata": "Use `sklearn.datasets.fetch_openml`.",
    "sklearn.datasets.load_boston": "Use `fetch_openml(data_id=531)`, which is the same table.",
    "sklearn.grid_search.GridSearchCV": _MODEL_SELECTION,
    "sklearn.grid_search.RandomizedSearchCV": _MODEL_SELECTION,
    "sklearn.learning_curve": _MODEL_SELECTION,
    "sklearn.preprocessing.Imputer": "Use `sklearn.impute.SimpleImputer`.",
    "xml.Element.getchildren": "Write `list(element)`.",
    "xml.Element.getiterator": "Write `element.iter()`.",
}

# The legacy extra has the same cap. From 2.3 arrays have no `tostring`, and from 2.4 an array of
# one element is refused where a number is wanted. Neither can be mended from Python.
NUMPY_CAP = "numpy<2.3"
