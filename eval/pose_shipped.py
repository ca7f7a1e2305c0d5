"""The shipped pose model on rendered footage that it never saw. Takes about 20 minutes, half in Cycles.

`scan` needs a textured head in mm, named by HEADFORGE_SCAN.
"""

import os
import time
from pathlib import Path

import numpy as np
from figures import show, timed_command, work_folder
from pose_tracker import CYCLES, OTHER_RIG, UNSEEN, compressed, exported_sequence, rms

import headforge
from headforge.formats.poses import read_poses
from headforge.learning.stored import read_model
from headforge.studies import pose
from headforge.studies.pose.clips import clips_of
from headforge.studies.pose.eval.metrics import Trace, score, track_clips

DARK = {f"realism.{key}": 1 for key in ("low_light", "infrared", "torso", "glasses", "compression")}
# Ten rigs: how many have each number of cameras.
RIGS_BY_CAMERAS = {2: 4, 3: 3, 4: 3}


def tracked(runs: Path, name: str, overrides: dict) -> list[Trace]:
    """Render a set of unseen heads, unless it is there already, and track all of it."""
    headforge.synth("pose", runs / "unseen" / name, overrides=UNSEEN | overrides)
    clips = clips_of(headforge.open_dataset(runs / "unseen" / name), "all")
    return track_clips(read_model(Path("shipped")), clips)


def show_score(what: str, traces: list[Trace], target: str) -> None:
    metrics = score(traces)
    show(f"{what}: RMSE", metrics["rmse"], target)
    show(f"{what}: RMSE of the median sequence", np.median([rms(trace.errors) for trace in traces]))
    show(f"{what}: inside the 95% interval", metrics["interval_coverage"], "0.90 to 0.98")
    show(f"{what}: flagged", metrics["flagged_share"])


def on_random_rigs(runs: Path, name: str, overrides: dict) -> list[Trace]:
    traces = []
    for cameras, count in RIGS_BY_CAMERAS.items():
        rigs = {"seed": 1000 + cameras, "sequences": count, "placement.cameras": cameras}
        traces += tracked(runs, f"{name}-{cameras}", rigs | overrides)
    return traces


def rigs(runs: Path) -> None:
    show_score("ten random rigs", on_random_rigs(runs, "rigs", {}), "≤ 0.03")


def dark(runs: Path) -> None:
    show_score("the same, dark, infrared, glasses, CRF 23", on_random_rigs(runs, "dark", DARK), "≤ 0.08")


def default_rig(runs: Path) -> None:
    show_score("the default rig", tracked(runs, "default", {"sequences": 10}), "≤ 0.015")
    lively = {"face.blinks_per_min": 30, "face.brows_per_min": 30, "face.strength": 0.5}
    traces = tracked(runs, "brows", {"sequences": 16, "frames": 100} | lively)
    show_score("the default rig, with brows and blinks", traces, "≤ 0.03")


def one_camera(runs: Path) -> None:
    traces = tracked(runs, "one", {"sequences": 12, "placement.cameras": 1})
    errors = np.concatenate([trace.errors for trace in traces])
    inside = np.abs(errors) <= np.concatenate([trace.half_widths[1:] for trace in traces])
    show("one camera: RMSE of the rotations", rms(errors[:, 3:]), "≤ 0.1")
    show("one camera: RMSE of the translations", rms(errors[:, :3]))
    show("one camera: inside the 95% interval", inside.mean())
    show("one camera: inside the 95% interval, on the worst axis", inside.mean(0).min(), "≥ 0.9")


def vibration(runs: Path) -> None:
    shaking = {"sequences": 8, "placement.cameras": 2, "realism.vibration": 1}
    show_score("cameras that vibrate by 0.05 degrees", tracked(runs, "vibration", shaking), "")


def scan(runs: Path) -> None:
    head = {"heads": Path(os.environ["HEADFORGE_SCAN"]), "sequences": 1} | CYCLES | OTHER_RIG
    for samples, frames, target in ((8, 30, "≤ 0.04"), (32, 14, "≤ 0.025")):
        traces = tracked(runs, f"moved-scan-{samples}", head | {"frames": frames, "cycles_samples": samples})
        show_score(f"a real scan on a moved rig, by Cycles at {samples} samples", traces, target)


def adaptation(runs: Path) -> None:
    """The first 100 frames adapt the model, and 50 later ones test it."""
    with exported_sequence(runs / "unseen/moved-rig", OTHER_RIG | {"frames": 150}) as (scratch, sequence):
        heading, *rows = (sequence / "poses.csv").read_text().splitlines()
        videos = {}
        for part, frames in {"adapt": slice(0, 100), "test": slice(100, 150)}.items():
            videos[part] = compressed(sequence, frames, part)
            (scratch / f"{part}.csv").write_text("\n".join([heading, *rows[frames]]))
        (scratch / "same.txt").write_text("1 0 0 0\n0 1 0 0\n0 0 1 0\n0 0 0 1")
        cases = {
            "with labels": (sequence / "calibration.yml", scratch / "adapt.csv", "≤ 0.025"),
            "without labels": (sequence / "calibration.yml", None, "≤ 0.03"),
            "with labels, uncalibrated": (None, scratch / "adapt.csv", ""),
        }
        for label, (calibration, poses, target) in cases.items():
            folder = scratch / label
            for part, reference in {"adapt": poses, "test": scratch / "test.csv"}.items():
                to_rig = scratch / "same.txt" if reference else None
                pose.import_footage(
                    videos[part], folder / part, poses=reference, calibration=calibration, to_rig=to_rig
                )
            options = ["--from", "shipped", "--set", "baselines.lenet=null"]
            seconds, _ = timed_command("train", folder / "adapt", "-o", folder / "model", *options)
            scores = headforge.evaluate(folder / "model", folder / "test", split="all")
            show(f"adapting {label}: RMSE before", scores["baselines"]["before"]["rmse"])
            show(f"adapting {label}: RMSE after", scores["metrics"]["rmse"], target)
            show(f"adapting {label}: inside the 95% interval", scores["metrics"]["interval_coverage"])
            show(f"adapting {label}: seconds", seconds)


def speed(runs: Path) -> None:
    dataset = runs / "unseen/long-3000"
    with exported_sequence(dataset, {"frames": 3000}) as (scratch, sequence):
        output = scratch / "motion.csv"
        calibration = sequence / "calibration.yml"
        sources = {
            "2 H.264 pairs": compressed(sequence, slice(0, 2), "shortest"),
            "300 H.264 pairs": compressed(sequence, slice(0, 300), "short"),
            "3,000 H.264 pairs": compressed(sequence, slice(0, 3000), "long"),
            "3,000 PNG pairs": sorted(sequence.glob("cam?")),
        }
        for label, cameras in sources.items():
            command = ["pose", "track", *cameras, "--calibration", calibration, "-o", output, "--overwrite"]
            seconds, peak_gb = min(timed_command(*command) for _ in range(2))
            show(f"pose track, {label}: seconds", seconds)
            show(f"pose track, {label}: pairs a second", len(read_poses(output).poses) / seconds)
            show(f"pose track, {label}: peak memory (GB)", peak_gb)
        # The motion file is written before the plot is drawn.
        started = time.time()
        output = scratch / "first.csv"
        timed_command("pose", "track", *sources["2 H.264 pairs"], "--calibration", calibration, "-o", output)
        show("pose track: seconds until the first poses are on disk", output.stat().st_mtime - started, "≤ 2")

        tracker = pose.Tracker(calibration=calibration)
        times_ms = []
        for images in headforge.open_dataset(dataset).read("images", 0, 1000):
            started = time.perf_counter()
            tracker.track(images)
            times_ms.append(1000 * (time.perf_counter() - started))
        frames = headforge.open_dataset(dataset).read("images", 0, 1000)
        ends_s = [time.perf_counter() for _ in pose.Tracker(calibration=calibration).track_recording(frames)]
    show("a recording in memory, once under way: pairs a second", 500 / (ends_s[-1] - ends_s[-501]), "≥ 200")
    show("live, ms for the first pair", times_ms[0])
    for percentile in (50, 99):
        show(f"live, ms a pair: percentile {percentile}", np.percentile(times_ms, percentile))


if __name__ == "__main__":
    all_checks = (rigs, dark, default_rig, one_camera, vibration, scan, adaptation, speed)
    checks = {check.__name__: check for check in all_checks}
    folder, chosen = work_folder(__doc__, list(checks))
    for check in chosen:
        checks[check](folder)
