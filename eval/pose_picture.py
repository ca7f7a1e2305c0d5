"""Draw docs/images/pose.png from the demo's test split."""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import headforge
from headforge.learning.stored import read_model
from headforge.studies.pose.clips import clips_of
from headforge.studies.pose.eval.metrics import track_clips

if __name__ == "__main__":
    run = Path(sys.argv[1] if len(sys.argv) > 1 else "runs/pose")
    clips = clips_of(headforge.open_dataset(run / "dataset"), "test")[:4]
    (trace,) = track_clips(read_model(run / "model"), clips[:1])
    figure = Figure((12, 3.1), layout="constrained")
    axes = figure.subplot_mosaic("PT;PR", width_ratios=[2, 1])
    axes["P"].imshow(np.block([[*clips[row].images(0), *clips[row + 1].images(0)] for row in (0, 2)]), "gray")
    axes["P"].set_axis_off()
    for name, columns, unit in (("T", slice(3), "shift (mm)"), ("R", slice(3, 6), "turn (degrees)")):
        axes[name].plot(trace.truth[:, columns], color="0.8", linewidth=5)
        axes[name].plot(trace.poses[:, columns], linewidth=1.3)
        axes[name].set_ylabel(unit)
    axes["T"].set_title("true (grey) and tracked, on an unseen head", fontsize=10)
    axes["R"].set_xlabel("frame")
    figure.savefig(Path(__file__).parents[1] / "docs/images/pose.png", dpi=110)
