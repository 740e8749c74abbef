"""Names that NumPy has removed since 1.15's day, for `run` and `check`."""

# Each with the expression that replaces it.
NUMPY_ALIASES = {
    **{name: name for name in ("bool", "int", "float", "complex", "object", "str")},
    "long": "int",
    "unicode": "str",
    "unicode_": "np.str_",
    "string_": "np.bytes_",
    "float_": "np.float64",
    "complex_": "np.complex128",
    "bool8": "np.bool_",
    **dict.fromkeys(("Inf", "Infinity", "infty", "PINF"), "np.inf"),
    "NaN": "np.nan",
    "NAN": "np.nan",
    "NINF": "-np.inf",
    "int0": "np.intp",
    "cfloat": "np.complex128",
    "longfloat": "np.longdouble",
    "rank": "np.ndim",
    "mat": "np.asmatrix",
    "product": "np.prod",
    "cumproduct": "np.cumprod",
    "round_": "np.round",
    "alltrue": "np.all",
    "sometrue": "np.any",
    "row_stack": "np.vstack",
    "trapz": "np.trapezoid",
}
# Those that no other name replaces on every NumPy, each with what to write.
NUMPY_BY_HAND = {
    "asfarray": "np.asarray(values, float)",
    "asscalar": "array.item()",
    "in1d": "np.isin(values, others).ravel()",
    "math": "import math",
    "trapz": "getattr(np, 'trapezoid', None) or getattr(np, 'trapz')",
}
