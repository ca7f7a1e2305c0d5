"""The `render` stage: clean pictures, and the poses that they show."""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np

from headforge.jobs.runner import Fields
from headforge.measures.frames import pose_to_matrix, relative_pose
from headforge.physics.render.cycles import render_cycles
from headforge.physics.render.raster import Rasteriser
from headforge.physics.render.scene import Shot
from headforge.studies.pose.scenes.sequence import Sequence


@dataclass(frozen=True)
class Take:
    """A sequence, known by the key of its renders, so that a worker sets each one up once."""

    key: str
    sequence: Sequence = field(compare=False)


@dataclass(frozen=True)
class Task:
    take: Take
    frames: range


class _Set:
    def __init__(self, sequence: Sequence) -> None:
        self.scene, self.poses = sequence.scene(), sequence.poses()
        self.actions = sequence.actions()[:, : len(self.scene.subject.morphs_mm)]

    @cached_property
    def rasteriser(self) -> Rasteriser:
        return Rasteriser(self.scene)


@lru_cache(maxsize=1)
def _set_up(take: Take) -> _Set:
    return _Set(take.sequence)


def render_frames(task: Task, _: Fields, threads: int) -> Fields:
    sequence, stage = task.take.sequence, _set_up(task.take)
    recipe = sequence.recipe
    shots = [
        Shot(
            placement=pose_to_matrix(stage.poses[frame]),
            morph_weights=stage.actions[frame],
            seed=int(sequence.rng("cycles", frame).integers(2**30)),
        )
        for frame in task.frames
    ]
    if recipe.renderer == "raster":
        clean = np.array([stage.rasteriser.render(shot) for shot in shots])
    else:
        quality = {"samples": recipe.cycles_samples, "bounces": recipe.cycles_bounces}
        clean = render_cycles(stage.scene, shots, device=recipe.cycles_device, threads=threads, **quality)
    return {"clean_images": clean, "pose": relative_pose(stage.poses[task.frames], stage.poses[0])}
