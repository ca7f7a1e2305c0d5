"""Head motion in MRI, in six degrees of freedom, from cameras in the bore."""

from headforge.lazy import lazy_exports

__getattr__ = lazy_exports(
    __name__,
    {
        "Flag": "predict.tracker",
        "Tracker": "predict.tracker",
        "import_footage": "importing.command",
        "track_footage": "predict.track",
    },
)
