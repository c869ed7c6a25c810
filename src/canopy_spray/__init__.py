"""Camera-guided orchard spraying."""

from importlib import import_module

__version__ = "0.1.0"

# Loaded on first use, so that `canopy-spray --help` does not wait for NumPy.
_HOME = {
    "load_segmenter": "canopy_spray.segmentation.methods",
    "OccK": "canopy_spray.segmentation.occk",
    "InputError": "canopy_spray.errors",
}


def __getattr__(name: str) -> object:
    if name not in _HOME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOME[name]), name)
