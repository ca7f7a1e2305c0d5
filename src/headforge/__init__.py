"""Labelled synthetic data, and the matching models, for studies of the human head."""

from headforge.lazy import lazy_exports

__version__ = "0.1.0"
__getattr__ = lazy_exports(
    __name__,
    {
        "InputError": "errors",
        "ablate": "ablation.command",
        "doctor": "health",
        "open_dataset": "datasets.dataset",
        **dict.fromkeys(("run", "synth", "train", "evaluate", "inspect", "export"), "workflow"),
    },
)
