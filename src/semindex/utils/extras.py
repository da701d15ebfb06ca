"""Optional dependencies."""

from importlib import import_module
from typing import NamedTuple

from semindex.errors import SemindexError


class _Extra(NamedTuple):
    feature: str  # the subject of the error message
    packages: str  # the arguments of `pip install`
    modules: tuple[str, ...]


_EXTRAS = {
    "cluster": _Extra("a Dask cluster", "'dask[distributed]'", ("distributed",)),
    "compare": _Extra("a report", "matplotlib scikit-learn", ("matplotlib", "sklearn")),
    "parquet": _Extra("Parquet", "pyarrow", ("pyarrow.parquet",)),
    "server": _Extra(
        "the server",
        "fastapi 'uvicorn[standard]' prometheus-client",
        ("fastapi", "uvicorn", "prometheus_client"),
    ),
    "sklearn": _Extra("a scikit-learn estimator", "scikit-learn", ("sklearn",)),
    "skos": _Extra("SKOS", "pyoxigraph", ("pyoxigraph",)),
    "transformers": _Extra("an encoder", "torch transformers", ("torch", "transformers")),
    # These two make up the extra `neural`. They are separate so that a CRF does not load PyTorch.
    "crf": _Extra("a CRF", "python-crfsuite", ("pycrfsuite",)),
    "torch": _Extra("a neural network", "torch scikit-learn", ("torch",)),
}


def require_extra(name: str) -> None:
    """Import the modules of the optional dependency `name`, or raise with the install command."""
    extra = _EXTRAS[name]
    try:
        for module_name in extra.modules:
            import_module(module_name)
    except ImportError as error:
        raise SemindexError(
            f"{extra.feature} requires {extra.packages}; run: pip install {extra.packages}"
        ) from error
