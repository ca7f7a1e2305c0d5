"""Every command and its Python function, on a small input and on a large one, with peak memory.

Cold is the small command with no compiled kernel on disk. Python is the call in a process that has
made it before.
"""

import argparse
import contextlib
import io
import os
import shutil
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from figures import timed_command
from hood_solver import as_fine_deck, front_of

import headforge
from headforge.assets.anatomy.labels import embedded_anatomy
from headforge.cli.main import app
from headforge.files import write_json
from headforge.formats.decks.writing import write_dyna
from headforge.formats.nifti import write_volume
from headforge.formats.tables import write_table
from headforge.geometry.volume import grid_affine
from headforge.studies.hood.synth.design import Design
from headforge.studies.hood.synth.grid import Top

SIZES = {"small": 1, "large": 10}
# For each study, the recipe of a dataset of a given size, and of a short training.
DATASETS = {
    "pose": lambda n: f"sequences={3 * n} frames=42 train.epochs=1 train.baselines.lenet=null",
    "brain": lambda n: (
        f"sources={6 * n} variants=1 compression.pilot=4 compression.modes=32 train.epochs=1 "
        "train.baselines.tnn=null train.baselines.cnn=null"
    ),
    "hood": lambda n: f"vehicles=4 points={n} train.epochs=1 train.folds=0 train.baselines.resnet50=null",
    "tms": lambda n: (
        f"heads=3 placements={16 * n} train.epochs=1 train.model=anares train.samples={16 * n} "
        "train.baselines.rawres=null"
    ),
    "assault": lambda n: f"impacts={8 + 6 * n} train.grid.sample=1 train.baselines.paper=null",
}


def commands(n):
    """By name. What a command writes to `OUT` is kept as its name, for later ones."""
    found = {"--help": "--help", "doctor": "doctor"}
    for study, recipe in DATASETS.items():
        sets = " ".join(f"--set {one}" for one in recipe(n).split())
        found |= {
            f"synth {study}": f"synth {study} -o OUT {sets}",
            f"train {study}": f"train synth-{study} -o OUT",
            f"eval {study}": f"eval train-{study} synth-{study} -o OUT",
            f"inspect {study}": f"inspect synth-{study}",
            f"export {study}": f"export synth-{study} -o OUT",
        }
    return found | {
        "export model": "export train-brain -o OUT",
        "run": "run hood -o OUT " + " ".join(f"--set {one}" for one in DATASETS["hood"](n).split()),
        "ablate": "ablate grid.yaml -o OUT",
        "pose import": "pose import export-pose -o OUT",
        "pose track": "pose track train-pose cam0 cam1 -o OUT/motion.csv",
        "brain predict": "brain predict impacts -o OUT",
        "brain import": "brain import export-brain -o OUT",
        "hood inspect": "hood inspect fine.k",
        "hood hic": "hood hic curve.csv",
        "hood impact": f"hood impact car.k --at {Path('at.txt').read_text()} --setting "
        f"{'standard' if n == 1 else 'fine'} -o OUT",
        "hood map": "hood map car.k --points points.csv -o OUT",
        "hood import": "hood import export-hood/impacts.csv -o OUT",
        "tms field": "tms field labels.nii.gz --at C3 -o OUT/field.nii.gz",
        "tms optimize": "tms optimize labels.nii.gz --target=-37,-21,58 --space mni --positions "
        f"{2790 * n} -o OUT",
        "tms import": f"tms import export-tms/heads.csv -o OUT --set placements={16 * n}",
        "assault simulate": "assault simulate --impactor fist --site jaw --speed 9 --set "
        f"head.voxel_mm={7 if n == 1 else 4} -o OUT",
        "assault assess": f"assault assess assault_case --draws {2 * n} --model train-assault -o OUT",
        "assault import": "assault import cases.csv -o OUT",
    }


def write_inputs(n):
    """Large is ten times small, but for a 5 mm deck, a curve of a million samples and 1 mm labels."""
    front, rng = front_of(0), np.random.default_rng(0)
    write_dyna(Path("car.k"), front, "")
    write_dyna(Path("fine.k"), front if n == 1 else as_fine_deck(front), "")
    points_mm = np.array([Top(Design(structure=front)).random_point_mm(rng) for _ in range(2 * n)])
    write_table(Path("points.csv"), points_mm.T.tolist(), headings=list("xyz"))
    Path("at.txt").write_text(",".join(map(str, points_mm[0])))
    times_ms = np.linspace(0, 1000, 10_000 * n**2)
    write_table(
        Path("curve.csv"),
        [times_ms, *np.outer([60, 0, 80], np.exp(-np.square(times_ms / 5 - 9)))],
        headings=["time_ms", "ax_g", "ay_g", "az_g"],
    )
    for index in range(n):
        spin = np.outer(rng.normal(0, 15, 3), np.sin(np.linspace(0, np.pi, 101)) ** 2)
        write_table(
            Path(f"impacts/{index}.csv"),
            [np.arange(101.0), *spin],
            headings=["time_ms", "wx_rad_s", "wy_rad_s", "wz_rad_s"],
        )
    anatomy, stride = embedded_anatomy(), 2 if n == 1 else 1
    write_volume(
        Path("labels.nii.gz"),
        anatomy.tissues[::stride, ::stride, ::stride],
        anatomy.affine @ grid_affine(stride, [0] * 3),
        "",
    )
    cases = {
        "impactor": ["fist"] * 5 * n,
        "site": ["jaw"] * 5 * n,
        "speed_m_s": rng.uniform(5, 12, 5 * n),
        "victim_age": [30] * 5 * n,
    }
    write_table(Path("cases.csv"), [*cases.values(), ["no"] * 5 * n], headings=[*cases, "skull_fracture"])
    tiny = {
        "sources": 6,
        "head.voxel_mm": 12,
        "compression.pilot": 4,
        "compression.modes": 16,
        "train.epochs": 1,
    }
    write_json(
        Path("grid.yaml"),
        {"recipe": "brain", "set": tiny, "vary": {"train.width": [16]}, "seeds": [*range(n)]},
    )
    headforge.synth("pose", "film", overrides={"sequences": 1, "frames": 200 * n, "seed": 1})
    headforge.export("film", "frames")
    for camera in ("cam0", "cam1"):
        Path("frames/sequence-00000", camera).rename(camera)


def in_python(words):
    started = time.perf_counter()
    with contextlib.redirect_stdout(io.StringIO()):
        app(words, standalone_mode=False)
    return time.perf_counter() - started


def measure(name, command, cold):
    def fresh():
        shutil.rmtree(folder := name.replace(" ", "-"), ignore_errors=True)
        return command.replace("OUT", folder).split()

    figures = {}
    if cold:
        with tempfile.TemporaryDirectory() as os.environ["NUMBA_CACHE_DIR"]:
            figures["cold"] = timed_command(*fresh())[0]
        del os.environ["NUMBA_CACHE_DIR"]
    if Path.cwd().name == "small":
        in_python(fresh())
    python_s, (command_s, gigabytes) = in_python(fresh()), timed_command(*fresh())
    return figures | {"command": command_s, "Python": python_s, "GB": gigabytes}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=Path, default=Path("runs"))
    parser.add_argument(
        "--only", nargs="+", default=[""], help="Those whose names begin so, after one whole run."
    )
    parser.add_argument("--warm", action="store_true", help="Leave out the cold runs.")
    options, home, rows = parser.parse_args(), Path.cwd(), defaultdict(list)
    for size, n in SIZES.items():
        (folder := home / options.runs / "timings" / size).mkdir(parents=True, exist_ok=True)
        os.chdir(folder)
        if not Path("cam1").exists():
            write_inputs(n)
        for name, command in commands(n).items():
            if name.startswith(tuple(options.only)):
                figures = measure(name, command, n == 1 and not options.warm)
                rows[name] += [f"{value:.1f}" for value in figures.values()]
                print(name, size, *(f"{key} {value:.2f}" for key, value in figures.items()), file=sys.stderr)
    for name, cells in rows.items():
        print(f"| `{name}` | {' | '.join(cells)} |")
