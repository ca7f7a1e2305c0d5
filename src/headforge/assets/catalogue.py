"""Heads to choose from, with their metadata. None is loaded until it is built."""

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from headforge.assets.heads import build_head, head_shape
from headforge.assets.manifest import read_manifest
from headforge.assets.people import Look, Person, head_data, sample_person
from headforge.assets.scans import find_nose_tip_mm, load_scan
from headforge.assets.template import NOSE_TIP_MM, places_on_template
from headforge.errors import InputError, nearest
from headforge.files import content_key, file_sha256, natural_order
from headforge.formats.meshes import SUFFIXES, mesh_files
from headforge.geometry.mesh import Mesh


@dataclass(frozen=True, kw_only=True)
class Subject(ABC):
    name: str
    metadata: dict[str, Any]

    @abstractmethod
    def build(self) -> Mesh:
        """The head, in millimetres and the rig's axes."""

    @abstractmethod
    def key(self) -> str:
        """Changes whenever the head would."""

    def with_skin_contrast(self, _contrast: float) -> Self:
        """A scan's skin is as it was photographed."""
        return self

    def with_look(self, _look: Look) -> Self:
        """A scan wears what it was photographed in."""
        return self

    def nose_tip_mm(self, head: Mesh) -> np.ndarray:
        """Of the `head` that `build` returned."""
        return find_nose_tip_mm(head)

    def places_on_template(self, from_nose_tip_mm: np.ndarray) -> np.ndarray:
        """Of the head's vertices, given from its nose's tip. A scan is matched by that tip alone."""
        return from_nose_tip_mm + NOSE_TIP_MM


@dataclass(frozen=True, kw_only=True)
class Embedded(Subject):
    person: Person
    look: Look = field(default_factory=Look)

    def build(self) -> Mesh:
        return build_head(self.person, self.look)

    def key(self) -> str:
        return content_key(asdict(self.person))

    def with_skin_contrast(self, contrast: float) -> Self:
        return replace(self, person=replace(self.person, skin_contrast=contrast))

    def with_look(self, look: Look) -> Self:
        return replace(self, look=look)

    def nose_tip_mm(self, head: Mesh) -> np.ndarray:
        """Found without the hair, the beard and the glasses, so that a look does not move the head."""
        return find_nose_tip_mm(self._bare_skin())

    def places_on_template(self, from_nose_tip_mm: np.ndarray) -> np.ndarray:
        bare = self._bare_skin()
        return places_on_template(from_nose_tip_mm + find_nose_tip_mm(bare), bare.vertices_mm)

    def _bare_skin(self) -> Mesh:
        return Mesh.plain(head_shape(self.person)[0], head_data()["triangles"])


@dataclass(frozen=True, kw_only=True)
class Scan(Subject):
    path: Path
    units: str
    axes: str

    def build(self) -> Mesh:
        return load_scan(self.path, units=self.units, axes=self.axes)

    def key(self) -> str:
        return content_key([self.units, self.axes, *map(file_sha256, mesh_files(self.path))])


def embedded_subject(seed: int, index: int) -> Embedded:
    person = sample_person(np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(index,))))
    metadata = {"sex": person.sex, "age_years": person.age_years, "skin_tone": skin_tone(person.skin_albedo)}
    return Embedded(name=f"embedded-{seed}-{index}", metadata=metadata, person=person)


def skin_tone(albedo: float) -> str:
    """Three bands of reflectance, equally common among the embedded heads."""
    return "dark" if albedo < 0.42**2 else "medium" if albedo < 0.56**2 else "light"


def find_scans(path: Path, *, units: str, axes: str) -> list[Subject]:
    """One mesh, or every mesh in and below a folder."""
    if not path.exists():
        listed = ", ".join(read_manifest())
        raise InputError(f"heads={path} does not exist, and is none of the manifest's names ({listed}).")
    if path.is_file():
        return [Scan(name=path.stem, metadata={}, path=path, units=units, axes=axes)]
    meshes = [file for file in path.rglob("[!.]*") if file.suffix.lower() in SUFFIXES]
    if not meshes:
        raise InputError(f"heads={path} holds no {', '.join(SUFFIXES)} file.")
    names = {file: file.relative_to(path).with_suffix("").as_posix() for file in meshes}
    return [
        Scan(name=names[file], metadata={}, path=file, units=units, axes=axes)
        for file in sorted(meshes, key=natural_order)
    ]


def require_metadata(subjects: list[Subject], wanted: dict[str, Any]) -> None:
    known = {"name"}.union(*(subject.metadata for subject in subjects))
    for key in wanted:
        if key.lower() not in known:
            raise InputError(
                f"select.{key}: no head has such metadata. Did you mean `{nearest(key, known)}`?"
            )


def matches(subject: Subject, wanted: dict[str, Any]) -> bool:
    """Whether each wanted key has its value, one of a list of values, or a number in [least, most]."""
    known = {"name": subject.name, **subject.metadata}
    return all(_is_among(known.get(key.lower()), choice) for key, choice in wanted.items())


def _is_among(value: Any, choice: Any) -> bool:
    choices = choice if isinstance(choice, list) else [choice]
    if not isinstance(value, int | float):
        return value is not None and str(value).lower() in [str(word).lower() for word in choices]
    try:
        numbers = [float(number) for number in choices]
    except TypeError, ValueError:
        raise InputError(f"select: {choice} must be a number, or a range like [18, 40].") from None
    return numbers[0] <= value <= numbers[1] if len(numbers) == 2 else value in numbers
