"""The electric field of transcranial magnetic stimulation, from a head and a coil's placement."""

from headforge.lazy import lazy_exports

__getattr__ = lazy_exports(
    __name__,
    {
        "import_scans": "synth.importing",
        "load_head": "predict.routes",
        "optimize_placement": "predict.optimize",
        "solve_field": "predict.field",
    },
)
