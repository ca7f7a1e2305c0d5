"""The keys of a pose recipe. `synth/pose.yaml` holds their defaults and meanings."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    model_validator,
)

from headforge.jobs.recipes import Range, Seed, Settings, SplitShares, recipe_resolver
from headforge.studies.pose.scenes.rig import Rig, Share

MAX_FRAMES = 20_000_000
MAX_SEQUENCE_S = 86_400
Rate = Annotated[float, Field(ge=0, le=600)]
Amplitude = Annotated[float, Field(ge=0, le=30)]
Frequency = Annotated[float, Field(ge=0, le=0.5)]
Pass = Literal["depth", "mask", "normals", "flow", "landmarks", "template"]
_SWITCHES = {"true": 1, "false": 0}
# A share of the sequences. `true` is all of them.
Prevalence = Annotated[Share, BeforeValidator(lambda value: _SWITCHES.get(str(value).lower(), value))]


class Motion(Settings):
    kind: Literal["sinusoids", "drift", "replay", "still"]
    amplitude_mm: Amplitude
    amplitude_deg: Amplitude
    cycles_per_frame: tuple[Frequency, Frequency]
    jitter: Share
    gentle_share: Share
    drift_per_min: Annotated[float, Field(ge=0, le=1000)]
    nods_per_min: Rate
    nod_deg: Amplitude
    file: Path | None
    format: Literal["fsl", "spm", "afni", "fmriprep", "csv"] | None
    frames_per_row: Annotated[int, Field(ge=1, le=1_000_000)]

    @model_validator(mode="after")
    def _replays_a_file(self) -> Self:
        if (self.kind == "replay") != (self.file is not None):
            raise ValueError("motion.kind=replay and motion.file go together")
        return self


class Face(Settings):
    blinks_per_min: Rate
    brows_per_min: Rate
    mouth_per_min: Rate
    glances_per_min: Rate
    strength: Share
    training_liveliness: Annotated[float, Field(ge=0, le=20)]


class Skin(Settings):
    contrast: Share
    smooth_share: Share


class Variation(Settings):
    seat_mm: Amplitude
    seat_deg: Amplitude
    light_gain: Share
    light_shift_mm: Annotated[float, Field(ge=0, le=1000)]
    camera_shift_mm: Amplitude
    camera_turn_deg: Amplitude
    coil_radius_mm: Amplitude
    coil_turn_deg: Annotated[float, Field(ge=0, le=360)]


class Realism(Settings):
    infrared: Prevalence
    natural_eyes: Prevalence
    hair: Prevalence
    beard: Prevalence
    glasses: Prevalence
    torso: Prevalence
    hands: Prevalence
    tubes: Prevalence
    clutter: Prevalence
    room: Prevalence
    random_lights: Prevalence
    random_coil: Prevalence
    low_light: Prevalence
    vibration: Prevalence
    compression: Prevalence
    breathing_mm: Amplitude
    low_light_exposure: Range[Annotated[float, Field(ge=0.001, le=1)]]
    full_well_electrons: Annotated[float, Field(ge=10, le=1e7)]
    vibration_deg: Annotated[float, Field(ge=0, le=0.5)]
    crf: Range[Annotated[int, Field(ge=0, le=51)]]


class Placement(Settings):
    cameras: Annotated[int, Field(ge=1, le=8)] | None
    azimuth_deg: Range[Annotated[float, Field(ge=-180, le=180)]]
    elevation_deg: Range[Annotated[float, Field(ge=-85, le=85)]]
    chin_share: Prevalence
    roll_deg: Annotated[float, Field(ge=0, le=180)]
    distance_mm: Range[Annotated[float, Field(ge=100, le=2000)]]
    field_mm: Range[Annotated[float, Field(ge=50, le=4000)]]
    aim_mm: Amplitude


class CalibrationError(Settings):
    shift_mm: Amplitude
    turn_deg: Amplitude
    focal: Annotated[float, Field(ge=0, le=0.2)]


class Split(SplitShares):
    by: Literal["auto", "head", "sequence", "stretch", "random"]


class Recipe(Settings):
    study: Literal["pose"]
    seed: Seed
    sequences: Annotated[int, Field(ge=1, le=100_000)]
    frames: Annotated[int, Field(ge=1, le=1_000_000)]
    frame_rate_hz: Annotated[float, Field(ge=0.1, le=10_000)]
    heads: str
    heads_units: Literal["mm", "cm", "m"]
    heads_axes: str
    subjects: Annotated[int, Field(ge=1, le=100_000)] | None
    select: dict[str, Any]
    exclude: list[str]
    rig: Rig
    renderer: Literal["raster", "cycles"]
    cycles_samples: Annotated[int, Field(ge=1, le=100_000)]
    cycles_bounces: Annotated[int, Field(ge=0, le=64)]
    cycles_device: Literal["cpu", "gpu"]
    noise: Annotated[float, Field(ge=0, le=255)]
    blur_px: Annotated[float, Field(ge=0, le=20)]
    flicker: Share
    motion: Motion
    face: Face
    skin: Skin
    variation: Variation
    realism: Realism
    placement: Placement
    passes: Annotated[list[Pass], AfterValidator(lambda names: sorted(set(names)))]
    calibration_error: CalibrationError
    split: Split
    train: dict[str, Any]

    @model_validator(mode="after")
    def _is_within_limits(self) -> Self:
        if self.sequences * self.frames > MAX_FRAMES:
            raise ValueError(f"a dataset holds at most {MAX_FRAMES:,} frames")
        if self.frames > MAX_SEQUENCE_S * self.frame_rate_hz:
            raise ValueError(
                f"a sequence lasts at most {MAX_SEQUENCE_S:,} s: lower `frames`, or raise `frame_rate_hz`"
            )
        if self.motion.file and not self.motion.file.is_file():
            raise ValueError(f"`motion.file` is {self.motion.file}, which does not exist")
        return self


resolve_recipe = recipe_resolver(Recipe, "pose", paths=["heads", "motion.file"], scenes=["rig"])
