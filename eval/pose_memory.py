"""Peak memory at one and at ten times the frames. Takes about 6 minutes."""

import tempfile
from pathlib import Path

from figures import show, timed_command

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for frames in (1000, 10_000):
            dataset, model = Path(scratch, f"dataset-{frames}"), Path(scratch, f"model-{frames}")
            _, peak_gb = timed_command("synth", "pose-paper", "-o", dataset, f"--set=frames={frames}")
            show(f"synth, {frames} frames (GB)", peak_gb, "flat, < 3")
            briefly = ("--set=pairs=600", "--set=epochs=1", "--set=baselines.lenet.epochs=1")
            show(
                f"train, {frames} frames (GB)",
                timed_command("train", dataset, "-o", model, *briefly)[1],
                "flat, < 3",
            )
        for frames in (20, 200):
            quick = (
                f"--set=frames={frames}",
                "--set=cycles_samples=1",
                "--set=cycles_bounces=0",
                "--workers=1",
            )
            _, peak_gb = timed_command(
                "synth", "pose-cycles", "-o", Path(scratch, f"cycles-{frames}"), *quick
            )
            show(f"synth with Cycles, {frames} frames (GB)", peak_gb, "flat, < 3")
