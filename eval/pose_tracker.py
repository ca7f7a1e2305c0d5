"""The model of runs/pose-full on footage that it never saw. Takes about 25 minutes, most in Cycles.

`scan` needs a textured head in mm (HEADFORGE_SCAN), and `replay` an FSL file (HEADFORGE_TRACE).
"""

import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from figures import show, timed_command, work_folder

import headforge
from headforge.formats.poses import read_poses
from headforge.formats.realignment import read_parameters
from headforge.learning.stored import read_model
from headforge.measures.frames import framewise_displacement_mm
from headforge.studies import pose
from headforge.studies.pose.clips import clips_of
from headforge.studies.pose.eval.metrics import Trace, score, track_clips

# No sequence here is for training, so none is gentler, livelier or smoother than it states.
UNSEEN = {"seed": 1000, "motion.gentle_share": 0, "face.training_liveliness": 1, "skin.smooth_share": 0}
BLINKS_ONLY = {"face.brows_per_min": 0, "face.mouth_per_min": 0}
CYCLES = {"renderer": "cycles", "cycles_samples": 8}
OTHER_RIG = {
    "rig.cameras.cam0.rvec": [0.56, 1.87, -1.80],
    "rig.cameras.cam0.tvec_mm": [-27, 6, 212],
    "rig.cameras.cam1.rvec": [0.70, -1.72, 1.85],
    "rig.cameras.cam1.tvec_mm": [41, -5, 193],
    "rig.cameras.cam0.distortion": [-0.2, 0.05, 0.002, -0.001, 0],
    "rig.cameras.cam1.distortion": [-0.15, 0.02, -0.002, 0.001, 0],
    "rig.cameras.cam0.centre_px": [165, 114],
    "rig.cameras.cam1.focal_px": [285, 285],
}


def tracked(runs: Path, name: str, overrides: dict) -> list[Trace]:
    headforge.synth("pose", runs / "unseen" / name, overrides=UNSEEN | overrides)
    clips = clips_of(headforge.open_dataset(runs / "unseen" / name), "all")
    return track_clips(read_model(runs / "pose-full/model"), clips)


def show_score(what: str, traces: list[Trace], target: str) -> None:
    metrics = score(traces)
    show(f"{what}: RMSE", metrics["rmse"], target)
    show(f"{what}: inside the 95% interval", metrics["interval_coverage"], "0.90 to 0.98")
    show(f"{what}: flagged", metrics["flagged_share"])


def rms(errors: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(errors))))


def expressions(runs: Path) -> None:
    lively = {"face.blinks_per_min": 30, "face.brows_per_min": 30, "face.strength": 0.5}
    show_score(
        "blinks and brow motion", tracked(runs, "brows", {"sequences": 16, "frames": 100} | lively), "≤ 0.05"
    )


def drift(runs: Path) -> None:
    (trace,) = tracked(runs, "long", {"sequences": 1, "frames": 5000} | BLINKS_ONLY)
    show("5,000 frames: RMSE of the first 500", rms(trace.errors[:500]))
    show("5,000 frames: RMSE of the last 500", rms(trace.errors[-500:]), "no drift")
    show(
        "5,000 frames: largest change in mean error",
        np.abs(trace.errors[-500:].mean(0) - trace.errors[:500].mean(0)).max(),
    )


def stillness(runs: Path) -> None:
    traces = tracked(runs, "still", {"sequences": 8, "frames": 300, "motion.kind": "still"} | BLINKS_ONLY)
    volumes = np.array([trace.poses.reshape(-1, 30, 6).mean(1) for trace in traces])
    show("still and blinking: RMSE a volume, from the first frame", rms(volumes), "≤ 0.005")
    show(
        "still and blinking: RMSE a volume, from the first volume",
        rms(volumes[:, 1:] - volumes[:, :1]),
        "≤ 0.005",
    )
    show_score("still and blinking, each frame", traces, "")


def replay(runs: Path) -> None:
    file = Path(os.environ["HEADFORGE_TRACE"])
    motion = {"motion.kind": "replay", "motion.file": file, "frames": len(read_parameters(file, "fsl"))}
    traces = tracked(runs, "replay", {"sequences": 6} | motion | BLINKS_ONLY)
    correlations = [
        np.corrcoef(*map(framewise_displacement_mm, (one.poses, one.truth)))[0, 1] for one in traces
    ]
    show("replayed trace, one frame a row: displacement r, mean of 6 heads", np.mean(correlations), "≥ 0.9")
    show("replayed trace, one frame a row: displacement r, worst head", min(correlations))


def scan(runs: Path) -> None:
    """At the default 32 samples, and at 8, where Cycles' own noise is several times the sensor's."""
    head = {"heads": Path(os.environ["HEADFORGE_SCAN"])} | CYCLES
    for name, size in (("scan-32", (1, 14, 32)), ("scan", (2, 30, 8))):
        overrides = head | dict(zip(("sequences", "frames", "cycles_samples"), size, strict=True))
        show_score(f"a real scan, by Cycles at {size[2]} samples", tracked(runs, name, overrides), "≤ 0.04")


def compressed(sequence: Path, frames: slice, name: str, crf: int = 23) -> list[Path]:
    """H.264, by default at x264's own default quality."""
    videos = [sequence.parent / f"{name}-{camera.name}.mp4" for camera in sorted(sequence.glob("cam?"))]
    for camera, video in zip(sorted(sequence.glob("cam?")), videos, strict=True):
        source = ["-framerate", "30", "-start_number", str(frames.start), "-i", camera / "%06d.png"]
        count = ["-frames:v", str(frames.stop - frames.start)]
        subprocess.run(
            ["ffmpeg", "-v", "error", *source, *count, "-pix_fmt", "yuv420p", "-crf", str(crf), video],
            check=True,
        )
    return videos


@contextmanager
def exported_sequence(dataset: Path, overrides: dict) -> Iterator[tuple[Path, Path]]:
    """Render one unseen sequence, and export it. Yields a scratch folder, and the sequence's folder in it."""
    headforge.synth("pose", dataset, overrides=UNSEEN | BLINKS_ONLY | {"sequences": 1} | overrides)
    with tempfile.TemporaryDirectory() as name:
        headforge.export(dataset, Path(name, "files"))
        yield Path(name), Path(name, "files/sequence-00000")


def fine_tuning(runs: Path) -> None:
    """The first 100 frames train and validate; 50 later ones test."""
    overrides = CYCLES | OTHER_RIG | {"frames": 150}
    with exported_sequence(runs / "unseen/other-rig", overrides) as (scratch, sequence):
        heading, *rows = (sequence / "poses.csv").read_text().splitlines()
        parts = {"tune": slice(0, 100), "test": slice(100, 150)}
        known = sequence / "calibration.yml"
        cases = {"CRF 23": (23, known), "CRF 16": (16, known), "CRF 23, uncalibrated": (23, None)}
        for label, (crf, calibration) in cases.items():
            videos = {
                part: compressed(sequence, frames, f"{part} {label}", crf) for part, frames in parts.items()
            }
            for part, frames in parts.items():
                (scratch / "poses.csv").write_text("\n".join([heading, *rows[frames]]))
                pose.import_footage(
                    videos[part], scratch / label / part, poses=scratch / "poses.csv", calibration=calibration
                )
            model = scratch / label / "model"
            seconds, _ = timed_command(
                "train", scratch / label / "tune", "-o", model, "--from", runs / "pose-full/model"
            )
            scores = headforge.evaluate(model, scratch / label / "test", split="all")
            show_rows = {"fine-tuned": scores["metrics"], **scores["baselines"]}
            for row in ("fine-tuned", "before", "from_scratch", "flow_ridge"):
                show(
                    f"another rig, {label}: {row} RMSE",
                    show_rows[row]["rmse"],
                    "≤ 0.025" * (row == "fine-tuned"),
                )
            show(f"another rig, {label}: inside the 95% interval", scores["metrics"]["interval_coverage"])
            show(f"another rig, {label}: seconds to fine-tune", seconds)


def speed(runs: Path) -> None:
    model, dataset = runs / "pose-full/model", runs / "unseen/long"
    with exported_sequence(dataset, {"frames": 5000}) as (scratch, sequence):
        output = scratch / "motion.csv"
        sources = {
            "5,000 PNG pairs": sorted(sequence.glob("cam?")),
            "5,000 H.264 pairs": compressed(sequence, slice(0, 5000), "long"),
            "500 H.264 pairs": compressed(sequence, slice(0, 500), "short"),
        }
        for label, cameras in sources.items():
            seconds, peak_gb = timed_command("pose", "track", model, *cameras, "-o", output, "--overwrite")
            show(
                f"pose track, {label}: pairs a second, start-up included",
                len(read_poses(output).poses) / seconds,
                "≥ 120",
            )
            show(f"pose track, {label}: peak memory (GB)", peak_gb)
    tracker, times_ms = pose.Tracker(model), []
    for pictures in headforge.open_dataset(dataset).read("images", 0, 2000):
        started = time.perf_counter()
        tracker.track(pictures)
        times_ms.append(1000 * (time.perf_counter() - started))
    for percentile in (50, 95, 99):
        show(f"live, ms a pair: percentile {percentile}", np.percentile(times_ms, percentile), "≤ 10")


if __name__ == "__main__":
    checks = {
        check.__name__: check for check in (expressions, drift, stillness, speed, fine_tuning, replay, scan)
    }
    folder, chosen = work_folder(__doc__, list(checks))
    for check in chosen:
        checks[check](folder)
