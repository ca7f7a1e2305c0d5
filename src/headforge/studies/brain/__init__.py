"""Brain displacement and strain over time, from the head's rotation."""

from headforge.lazy import lazy_exports

__getattr__ = lazy_exports(
    __name__,
    {
        "Predictor": "predict.predictor",
        "import_displacements": "synth.importing",
        "predict_files": "predict.files",
    },
)
