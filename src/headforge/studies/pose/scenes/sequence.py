"""One sequence: a subject seated in a varied rig, and what happens in each frame."""

from dataclasses import dataclass, replace

import numpy as np

from headforge.assets.catalogue import Subject
from headforge.assets.people import Look
from headforge.assets.scans import face_albedo
from headforge.geometry.camera import Camera
from headforge.geometry.mesh import Mesh
from headforge.measures.frames import pose_to_matrix, rigid_matrix, transform_points
from headforge.physics.render.scene import Light, Scene
from headforge.studies.pose.scenes import props
from headforge.studies.pose.scenes.motion import (
    sample_actions,
    sample_motion,
    sample_prop_weights,
    sample_vibration,
)
from headforge.studies.pose.scenes.random_rig import random_cameras, random_coil, random_lights
from headforge.studies.pose.scenes.recipe import Realism, Recipe
from headforge.studies.pose.scenes.rig import Coil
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
    "placement",
    *Realism.model_fields,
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
        cameras = self.recipe.rig.build_cameras()
        if self.recipe.placement.cameras:
            size_px = next(iter(cameras.values())).size_px
            cameras = random_cameras(
                self.recipe.placement, size_px, self._wall_radius_mm(), self.rng("placement")
            )
        return {
            name: _bumped(camera, variation.camera_shift_mm, variation.camera_turn_deg, rng)
            for name, camera in cameras.items()
        }

    def calibration(self) -> dict[str, Camera]:
        """The cameras as the dataset states them."""
        rng, error = self.rng("calibration"), self.recipe.calibration_error
        stated = {}
        for name, camera in self.cameras().items():
            fx, fy = np.multiply(camera.focal_px, 1 + error.focal * _deviates(rng, 1)).tolist()
            stated[name] = replace(_bumped(camera, error.shift_mm, error.turn_deg, rng), focal_px=(fx, fy))
        return stated

    def has(self, key: str) -> bool:
        """Whether this sequence is among the share that the recipe's `realism.<key>` applies to."""
        return bool(self.rng(key).uniform() < getattr(self.recipe.realism, key))

    def prop_weights(self) -> np.ndarray:
        return sample_prop_weights(self.recipe.frames, self.recipe.frame_rate_hz, self.rng("torso", 2))

    def vibration(self) -> np.ndarray:
        size_deg = self.recipe.realism.vibration_deg
        return sample_vibration(self.recipe.frames, len(self.cameras()), size_deg, self.rng("vibration", 1))

    def scene(self) -> Scene:
        keys = ("infrared", "natural_eyes", "hair", "beard", "glasses")
        look = Look(**{key: self.has(key) for key in keys}, seed=int(self.rng("hair", 1).integers(2**31)))
        head = self.subject.with_skin_contrast(self.skin_contrast()).with_look(look).build()
        cameras = tuple(self.cameras().values())
        skin_albedo = face_albedo(head)
        return Scene(
            subject=head.moved(self._to_seat(head)),
            surroundings=self._surroundings(cameras, skin_albedo),
            lights=self._lights(skin_albedo),
            cameras=cameras,
            vibrating=self.has("vibration"),
        )

    def places_on_template(self, seated: Mesh) -> np.ndarray:
        """Where each vertex of the scene's subject is on the template head, in mm."""
        unseated_mm = transform_points(np.linalg.inv(self._seat()), seated.vertices_mm)
        return self.subject.places_on_template(unseated_mm - self.recipe.rig.nose_tip_mm)

    def _seat(self) -> np.ndarray:
        variation = self.recipe.variation
        return _random_move(variation.seat_mm, variation.seat_deg, self.rng("seat"))

    def _to_seat(self, head: Mesh) -> np.ndarray:
        translation_mm = self.recipe.rig.nose_tip_mm - self.subject.nose_tip_mm(head)
        return self._seat() @ rigid_matrix(np.eye(3), translation_mm)

    def _wall_radius_mm(self) -> float:
        return props.ROOM_RADIUS_MM if self.has("room") else self.recipe.rig.bore.radius_mm

    def _lights(self, skin_albedo: float) -> tuple[Light, ...]:
        rig = self.recipe.rig
        variation = self.recipe.variation
        lights = rig.build_lights()
        if self.has("random_lights"):
            lights = random_lights(1800 if self.has("room") else 260, self.rng("random_lights", 1))
        rng = self.rng("lights")
        exposure = (_USUAL_ALBEDO / max(skin_albedo, 0.01)) ** rig.auto_exposure
        varied = [
            replace(
                light,
                position_mm=tuple(light.position_mm + variation.light_shift_mm * _deviates(rng, 3)),
                intensity=exposure * light.intensity * np.exp(variation.light_gain * _deviates(rng, 1)[0]),
            )
            for light in lights
        ]
        return tuple(_inside_bore(light, self._wall_radius_mm()) for light in varied)

    def _coil(self) -> Coil:
        variation = self.recipe.variation
        coil = random_coil(self.rng("random_coil", 1)) if self.has("random_coil") else self.recipe.rig.coil
        spread = [variation.coil_radius_mm, variation.coil_turn_deg]
        wider_mm, turn_deg = _deviates(self.rng("coil"), 2) * spread
        return coil.model_copy(
            update={"inner_radius_mm": coil.inner_radius_mm + wider_mm, "turn_deg": coil.turn_deg + turn_deg}
        )

    def _surroundings(self, cameras: tuple[Camera, ...], skin_albedo: float) -> Mesh:
        fixtures = []
        extras = []
        if self.has("room"):
            extras.append(props.room(self.rng("room", 1)))
        else:
            fixtures.append(build_surroundings(self._coil(), self.recipe.rig.bore))
        if self.has("torso"):
            extras.append(props.torso(self.recipe.realism.breathing_mm, self.rng("torso", 1)))
        if self.has("hands"):
            extras += [props.hand(skin_albedo, self.rng("hands", side)) for side in (1, 2)]
        if self.has("tubes"):
            rng = self.rng("tubes", 1)
            extras += [props.tube(rng) for _ in range(rng.integers(1, 5))]
        if self.has("clutter"):
            positions_mm = np.array([camera.position_mm for camera in cameras])
            extras += props.clutter(positions_mm, 0.8 * self._wall_radius_mm() + 60, self.rng("clutter", 1))
        return props.with_props(fixtures, extras, self.rng("clutter", 2)) if extras else fixtures[0]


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
