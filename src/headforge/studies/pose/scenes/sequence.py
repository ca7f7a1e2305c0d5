"""One sequence: a subject seated in a varied rig, and what happens in each frame."""

from dataclasses import dataclass, replace

import numpy as np

from headforge.assets.catalogue import Subject
from headforge.assets.scans import face_albedo, find_nose_tip_mm
from headforge.geometry.camera import Camera
from headforge.measures.frames import pose_to_matrix, rigid_matrix
from headforge.physics.render.scene import Light, Scene
from headforge.studies.pose.scenes.motion import sample_actions, sample_motion
from headforge.studies.pose.scenes.recipe import Recipe
from headforge.studies.pose.scenes.surroundings import build_surroundings

# Each has its own random stream, so that a variant changes what it names and nothing else.
_STREAMS = (
    "seat",
    "lights",
    "cameras",
    "coil",
    "motion",
    "face",
    "calibration",
    "sensor",
    "cycles",
    "gentleness",
    "skin",
)

_USUAL_ALBEDO = 0.25
_GENTLENESS = (2, 30)
_SMOOTHNESS = (2, 8)


@dataclass(frozen=True)
class Sequence:
    recipe: Recipe
    index: int
    subject: Subject
    split: str = "test"  # the most held-out of the splits that its frames are in

    def rng(self, stream: str, frame: int = 0) -> np.random.Generator:
        spawn_key = (self.index, _STREAMS.index(stream), frame)
        return np.random.default_rng(np.random.SeedSequence(self.recipe.seed, spawn_key=spawn_key))

    def poses(self) -> np.ndarray:
        recipe = self.recipe
        poses = sample_motion(recipe.motion, recipe.frames, recipe.frame_rate_hz, self.rng("motion"))
        return poses / self.gentleness()

    def gentleness(self) -> float:
        """Real heads mostly move by under a pixel, so training must see that too."""
        rng, motion = self.rng("gentleness"), self.recipe.motion
        if self.split == "test" or motion.kind != "sinusoids" or rng.uniform() >= motion.gentle_share:
            return 1.0
        return float(np.exp(rng.uniform(*np.log(_GENTLENESS))))

    def actions(self) -> np.ndarray:
        recipe, face = self.recipe, self.recipe.face
        rates = {name: self.liveliness() * getattr(face, name) for name in ("brows_per_min", "mouth_per_min")}
        return sample_actions(
            face.model_copy(update=rates), recipe.frames, recipe.frame_rate_hz, self.rng("face")
        )

    def liveliness(self) -> float:
        """At their natural rates, expressions are too rare in short sequences to learn from."""
        return self.recipe.face.training_liveliness if self.split == "train" else 1.0

    def skin_contrast(self) -> float:
        """Some skin shows far less texture than the embedded heads', so training must see that too."""
        rng, skin = self.rng("skin"), self.recipe.skin
        if self.split == "test" or rng.uniform() >= skin.smooth_share:
            return skin.contrast
        return skin.contrast / float(np.exp(rng.uniform(*np.log(_SMOOTHNESS))))

    def cameras(self) -> dict[str, Camera]:
        rng, variation = self.rng("cameras"), self.recipe.variation
        return {
            name: _bumped(camera, variation.camera_shift_mm, variation.camera_turn_deg, rng)
            for name, camera in self.recipe.rig.build_cameras().items()
        }

    def calibration(self) -> dict[str, Camera]:
        """The cameras as the dataset states them."""
        rng, error = self.rng("calibration"), self.recipe.calibration_error
        stated = {}
        for name, camera in self.cameras().items():
            fx, fy = np.multiply(camera.focal_px, 1 + error.focal * _deviates(rng, 1)).tolist()
            stated[name] = replace(_bumped(camera, error.shift_mm, error.turn_deg, rng), focal_px=(fx, fy))
        return stated

    def scene(self) -> Scene:
        rig, variation = self.recipe.rig, self.recipe.variation
        head = self.subject.with_skin_contrast(self.skin_contrast()).build()
        seat = _random_move(variation.seat_mm, variation.seat_deg, self.rng("seat"))
        to_seat = seat @ rigid_matrix(np.eye(3), rig.nose_tip_mm - find_nose_tip_mm(head))
        rng = self.rng("lights")
        exposure = (_USUAL_ALBEDO / max(face_albedo(head), 0.01)) ** rig.auto_exposure
        lights = tuple(
            replace(
                light,
                position_mm=tuple(light.position_mm + variation.light_shift_mm * _deviates(rng, 3)),
                intensity=exposure * light.intensity * np.exp(variation.light_gain * _deviates(rng, 1)[0]),
            )
            for light in rig.build_lights()
        )
        wider_mm, turn_deg = _deviates(self.rng("coil"), 2) * [
            variation.coil_radius_mm,
            variation.coil_turn_deg,
        ]
        coil = rig.coil.model_copy(
            update={
                "inner_radius_mm": rig.coil.inner_radius_mm + wider_mm,
                "turn_deg": rig.coil.turn_deg + turn_deg,
            }
        )
        return Scene(
            subject=head.moved(to_seat),
            surroundings=build_surroundings(coil, rig.bore),
            lights=tuple(_inside_bore(light, rig.bore.radius_mm) for light in lights),
            cameras=tuple(self.cameras().values()),
        )


def _deviates(rng: np.random.Generator, count: int) -> np.ndarray:
    """Normal deviates without the tails that would put a nose through a rung."""
    return rng.standard_normal(count).clip(-2, 2)


def _random_move(shift_mm: float, turn_deg: float, rng: np.random.Generator) -> np.ndarray:
    return pose_to_matrix(_deviates(rng, 6) * np.repeat([shift_mm, turn_deg], 3))


def _bumped(camera: Camera, shift_mm: float, turn_deg: float, rng: np.random.Generator) -> Camera:
    move = _random_move(shift_mm, turn_deg, rng)
    return camera.placed(move @ camera.from_rig) if shift_mm or turn_deg else camera


def _inside_bore(light: Light, bore_radius_mm: float) -> Light:
    """A light behind the bore's wall would leave the scene dark."""
    x, y, z = light.position_mm
    pull = min((bore_radius_mm - light.radius_mm / 2) / max(np.hypot(x, y), 1), 1)
    return replace(light, position_mm=(pull * x, pull * y, z))
