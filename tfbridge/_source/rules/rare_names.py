"""The rarer functions and types that NumPy and SciPy have removed, which only `check` knows.

They are public in NumPy 1.18 or SciPy 1.7, absent from the legacy extra's releases, and in none of
the tables that `run` reads.
"""

from __future__ import annotations


def _each(module: str, names: str, advice: str) -> dict[str, str]:
    return {f"{module}.{name}": advice.format(name) for name in names.split()}


_NO_SUCCESSOR = "The library's release notes say what replaces it."
RARE = {
    "numpy.alen": "Write `len`.",
    "numpy.cast": "Write `np.asarray(values, dtype)`.",
    "numpy.find_common_type": "Use `np.result_type`.",
    "numpy.issubsctype": "Use `np.issubdtype`.",
    "numpy.loads": "Write `pickle.loads`.",
    "numpy.msort": "Write `np.sort(array, axis=0)`.",
    "numpy.NZERO": "Write `-0.0`.",
    "numpy.PZERO": "Write `0.0`.",
    "numpy.safe_eval": "Write `ast.literal_eval`.",
    "numpy.singlecomplex": "Write `np.complex64`.",
    "numpy.typeDict": "Write `np.sctypeDict`.",
    "numpy.uint0": "Write `np.uintp`.",
    **_each("numpy", "RankWarning TooHardError", "Write `np.exceptions.{}`."),
    **_each("numpy", "mafromtxt ndfromtxt recfromcsv recfromtxt", "Use `np.genfromtxt`."),
    **_each("numpy", "fv ipmt irr mirr nper npv pmt ppmt pv rate", "Use `numpy_financial.{}`."),
    **_each(
        "numpy",
        "DataSource MachAr byte_bounds bytes0 clongfloat compare_chararrays deprecate "
        "deprecate_with_doc disp fastCopyAndTranspose format_parser get_array_wrap geterrobj "
        "issctype issubclass_ longcomplex lookfor maximum_sctype nbytes obj2sctype object0 "
        "sctype2char sctypeNA sctypes set_numeric_ops set_string_function seterrobj source str0 "
        "typeNA void0 who",
        _NO_SUCCESSOR,
    ),
    "scipy.integrate.simps": "Use `simpson`, which differs for an even number of samples.",
    **_each("scipy.integrate", "quadrature romberg", "Use `scipy.integrate.quad`."),
    "scipy.linalg.pinv2": "Write `scipy.linalg.pinv`.",
    **_each("scipy.linalg", "kron tri tril triu", "Write `np.{}`."),
    **_each(
        "scipy.signal",
        "bspline cascade cmplx_sort cubic cwt daub impulse2 lsim2 morlet morlet2 qmf quadratic "
        "ricker step2",
        _NO_SUCCESSOR,
    ),
    **_each("scipy.spatial.distance", "kulsinski matching sokalmichener wminkowski", _NO_SUCCESSOR),
    **_each("scipy.special", "btdtr btdtri clpmn lpmn lpn sph_harm", _NO_SUCCESSOR),
    "scipy.stats.binom_test": "Write `scipy.stats.binomtest(...).pvalue`.",
    "scipy.stats.itemfreq": "Use `np.unique(values, return_counts=True)`.",
    **_each(
        "scipy.stats",
        "find_repeats gilbrat median_absolute_deviation rvs_ratio_uniforms trapz",
        _NO_SUCCESSOR,
    ),
}
