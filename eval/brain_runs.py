"""The shipped brain recipes, each timed from an empty folder, and the full model on measured impacts.

Takes about 40 minutes. `measured` reads the recordings in HEADFORGE_IMPACTS: paths with commas between
them, each with `@sae` after it if it is in that frame.
"""

import os
import tempfile
import time
from pathlib import Path

import numpy as np
from figures import show, timed_command, work_folder

import headforge
from headforge.files import read_json
from headforge.formats.kinematics import Hints, read_recordings
from headforge.outputs import require_empty
from headforge.studies import brain
from headforge.studies.brain.kinematics import peak_speed
from headforge.studies.brain.maps import write_kinematics
from headforge.studies.brain.recordings import to_frames
from headforge.studies.brain.scenes.impacts import Impact
from headforge.workflow import load_recipe


def timed_run(runs: Path, recipe: str, minutes: str) -> None:
    folder = runs / recipe
    require_empty(folder)
    synth_s, synth_gb = timed_command("synth", recipe, "-o", folder / "dataset")
    dataset = headforge.open_dataset(folder / "dataset")
    show(f"{recipe}: minutes for {len(dataset)} impacts", synth_s / 60, "≤ 15")
    show(f"{recipe}: their GB on disk", sum(file.stat().st_size for file in folder.rglob("*.*")) / 1e9, "≤ 1")
    show(f"{recipe}: their peak memory (GB)", synth_gb, "≤ 4")
    errors = dataset.take("compression_mps_rmse", np.arange(len(dataset)))
    show(
        f"{recipe}: MPS RMSE of compression, in each impact's most strained frame",
        np.sqrt(np.square(errors).mean()),
    )
    rest_s, rest_gb = timed_command("run", recipe, "-o", folder)
    show(f"{recipe}: minutes in all", (synth_s + rest_s) / 60, minutes)
    show(f"{recipe}: peak memory of training and scoring (GB)", rest_gb)
    scores = read_json(folder / "metrics.json")
    for name, own in {"modal": scores["metrics"], **scores["baselines"]}.items():
        for key in ("mps_rmse", "mps_r2", "paper_mps_rmse", "paper_mps_r2", "out_of_range_share"):
            show(f"{recipe}: {name} {key}", own[key])


def compare(runs: Path, what: str, spins: list[np.ndarray], target: str = "") -> None:
    """Each impact's own worst frame."""
    model, solver = brain.Predictor(runs / "brain-full/model"), brain.Predictor()
    results = [(model.predict(spin), solver.predict(spin)) for spin in spins]
    errors = [
        np.sqrt(np.square(own.mps - true.mps).mean(1)).max() for own, true in results if own.source == "model"
    ]
    show(f"{what}: worst-frame MPS RMSE, mean of {len(errors)}", np.mean(errors), target)
    show(f"{what}: worst-frame MPS RMSE, worst impact", max(errors), target)
    show(f"{what}: impacts that went to the solver", len(spins) - len(errors))


def long(runs: Path) -> None:
    recipe = load_recipe("brain", {"seed": 1000, "duration_ms": 400, "augment.peak_rad_s": [10, 50]})
    compare(runs, "400 ms impacts", [Impact(recipe, source, 0, None).spin_rad_s() for source in range(12)])


def measured(runs: Path) -> None:
    spins = []
    for path, _, axes in (entry.partition("@") for entry in os.environ["HEADFORGE_IMPACTS"].split(",")):
        spins += [to_frames(one, 180)[0] for one in read_recordings(Path(path), Hints(axes=axes or None))]
    compare(runs, "measured impacts", spins, "≤ 0.010")
    compare(runs, "the same at 50 rad/s", [50 * spin / peak_speed(spin) for spin in spins], "≤ 0.010")


def speed(runs: Path) -> None:
    recipe, model = (
        load_recipe("brain", {"seed": 1000, "augment.peak_rad_s": [10, 50], "augment.onset_ms": [0, 0]}),
        runs / "brain-full/model",
    )
    spins = [Impact(recipe, source, 0, None).spin_rad_s() for source in range(21)]
    for name, predictor, target in (
        ("model", brain.Predictor(model), "≤ 50"),
        ("solver", brain.Predictor(), ""),
    ):
        times_ms = []
        for spin in spins:
            started = time.perf_counter()
            predictor.predict(spin)
            times_ms.append(1000 * (time.perf_counter() - started))
        show(f"{name}, loaded: median ms for 101 frames of strain", np.median(times_ms[1:]), target)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for index in range(200):
            write_kinematics(scratch / f"in/{index}", spins[index % len(spins)])
        for label, options in (("solver", []), ("model", ["--model", model])):
            for what, source in (("one file, with maps", "in/0"), ("200 files", "in")):
                seconds, peak_gb = timed_command(
                    "brain", "predict", scratch / source, "-o", scratch / label / what, *options
                )
                show(f"brain predict, {label}, {what}: seconds", seconds)
                show(f"brain predict, {label}, {what}: peak memory (GB)", peak_gb)


if __name__ == "__main__":
    checks = {
        "brain": lambda runs: timed_run(runs, "brain", "≤ 10"),
        "brain-full": lambda runs: timed_run(runs, "brain-full", "≤ 30"),
        **{check.__name__: check for check in (long, measured, speed)},
    }
    folder, chosen = work_folder(__doc__, list(checks))
    for check in chosen:
        checks[check](folder)
