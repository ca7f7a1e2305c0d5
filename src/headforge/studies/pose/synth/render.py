"""The `render` stage: clean images, and the poses that they show."""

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


class SetUp:
    """A sequence's scene, and all that changes from frame to frame."""

    def __init__(self, sequence: Sequence) -> None:
        self._sequence = sequence
        self.scene = sequence.scene()
        self.poses = sequence.poses()
        self._actions = sequence.actions()[:, : len(self.scene.subject.morphs_mm)]
        self._prop_weights = sequence.prop_weights()[:, : len(self.scene.surroundings.morphs_mm)]
        self._vibration = sequence.vibration()

    @cached_property
    def rasteriser(self) -> Rasteriser:
        return Rasteriser(self.scene)

    def shot(self, frame: int) -> Shot:
        return Shot(
            placement=pose_to_matrix(self.poses[frame]),
            morph_weights=self._actions[frame],
            prop_weights=self._prop_weights[frame],
            camera_rotations=self._vibration[frame] if self.scene.vibrating else None,
            seed=int(self._sequence.rng("cycles", frame).integers(2**30)),
        )


@lru_cache(maxsize=1)
def set_up(take: Take) -> SetUp:
    return SetUp(take.sequence)


def render_frames(task: Task, _: Fields, threads: int) -> Fields:
    recipe = task.take.sequence.recipe
    stage = set_up(task.take)
    shots = [stage.shot(frame) for frame in task.frames]
    if recipe.renderer == "raster":
        clean = np.array([stage.rasteriser.render(shot) for shot in shots])
    else:
        quality = {"samples": recipe.cycles_samples, "bounces": recipe.cycles_bounces}
        clean = render_cycles(stage.scene, shots, device=recipe.cycles_device, threads=threads, **quality)
    return {"clean_images": clean, "pose": relative_pose(stage.poses[task.frames], stage.poses[0])}
