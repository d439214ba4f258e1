"""An axial slice through both orbits, from the nose to the cerebellum."""

import math
from dataclasses import dataclass

import numpy as np

from tumorlab.datasets.demo.drawing import (
    Canvas,
    Dice,
    Point,
    Shape,
    distance_to_zero,
    length,
    merged,
    mix,
    oval_depth,
    ramp,
)
from tumorlab.datasets.demo.tissues import Contrast, cortex, sulci


@dataclass(frozen=True)
class _Orbit:
    """Millimetres. A healthy globe's centre lies at y = 0."""

    side: int
    offset: float
    radius: float
    apex: Point
    gaze: float
    mass: float  # the mass's radius; 0 in a healthy orbit

    @property
    def globe(self) -> Point:
        """A mass pushes the eye forwards and outwards."""
        return (self.side * (self.offset + 0.1 * self.mass), -0.5 * self.mass)


def draw_orbits(dice: Dice, contrast: Contrast, *, tumor: bool, level: float) -> Canvas:
    """One patient's anatomy, `level` millimetres above the middle of the eyes, and up to 18."""
    canvas = Canvas(centre=(0, 38), size=(176, 200), step=0.9)
    offset, radius, gaze = dice.near(32, 2), dice.near(11.6, 0.5), dice.near(0, 0.25)
    radius = _across_ball(radius, level)
    apex_x, apex_y = dice.near(15, 1.5), dice.near(46, 2.5)
    affected, mass = dice.side(), _across_ball(dice.between(7, 14), level)
    orbits = [
        _Orbit(
            side, offset, radius, (side * apex_x, apex_y), gaze, mass * tumor * (side == affected)
        )
        for side in (-1, 1)
    ]
    grain = canvas.clouds(dice, 1.7)
    head = _face(canvas, dice, contrast, orbits, grain)
    _brain(canvas, dice, contrast, head, level)
    _sinuses(canvas, dice, contrast, head, level)
    for orbit in orbits:
        _socket(canvas, dice, contrast, orbit, head, grain, level)
    for orbit in orbits:
        if orbit.mass:
            _mass(canvas, dice, contrast, orbit, grain, level)
        if orbit.radius:
            _eye(canvas, contrast, orbit, level)
    return canvas


def _across_ball(radius: float, level: float) -> float:
    """The radius of a cut through a ball, or 0 where little or none of it is left."""
    squared = radius * radius - level * level
    return math.sqrt(squared) if squared > 9 else 0.0


def _face(
    canvas: Canvas, dice: Dice, contrast: Contrast, orbits: list[_Orbit], grain: np.ndarray
) -> np.ndarray:
    """Paint skin, fat and muscle, and return the depth below the skin."""
    x, y = canvas.x, canvas.y
    u, v = x / dice.near(72, 4), np.minimum(y - 72, 0.6 * (y - 72)) / dice.near(88, 1.5)
    squareness = dice.between(0.3, 0.5)
    head = 74 * (1 - np.sqrt(u * u + v * v * (1 - squareness * u * u)))
    nose = dice.near(29, 4) + y - 1.9 * np.sqrt(x * x + 16) + 7.6
    head = merged(head, np.minimum(nose / 2, 8 - y / 2), 3)
    for orbit in orbits:
        head = merged(head, orbit.radius + 2.5 - length(x - orbit.globe[0], y - orbit.globe[1]), 2)

    canvas.paint(Shape(head), 1.2 * contrast.muscle)
    canvas.paint(Shape(head - 1.3), contrast.fat * (1 + 0.05 * grain))
    fat = dice.between(4.2, 5.8) + 0.5 * canvas.clouds(dice, 11) - 2.5 * ramp((8 - y) / 12)
    canvas.paint(Shape(head - fat), contrast.muscle * (1 + 0.14 * grain), 1.5)
    for side in (-1, 1):
        # The fat behind the cheekbone, and the tendon of the temporalis.
        start, end = (side * dice.near(53, 2), 20), (side * dice.near(58, 3), dice.near(44, 5))
        streak = canvas.stroke(start, end, (dice.between(1, 2), 0.2)).grown(0.4 * grain)
        canvas.paint(streak.within(head - 7), contrast.orbital_fat, 2)
    return head


def _brain(canvas: Canvas, dice: Dice, contrast: Contrast, head: np.ndarray, level: float) -> None:
    x, y = np.abs(canvas.x), canvas.y
    pole = dice.near(39, 2.5) - 0.9 * level
    temporal = oval_depth(x - dice.near(39, 1.5) - 0.12 * (y - 70), y - pole - 50, (26, 50))
    hindbrain = oval_depth(x, y - 125, (44, dice.near(36, 2) - level))
    inside = np.minimum(merged(temporal, hindbrain, 3), head - dice.between(10, 12))
    canvas.paint(Shape(inside + 3.6).within(head - 6), contrast.bone)
    canvas.paint(Shape(0.3 - np.abs(inside + 2)).within(head - 7), contrast.marrow)

    lobes = np.minimum(inside, np.minimum(temporal, -hindbrain))
    surface = np.minimum(lobes, sulci(canvas, dice, 0.7 * lobes, level) + 0.35)
    canvas.paint(Shape(inside), cortex(surface, contrast, dice.between(0.15, 0.4)))
    rings = (length(0.8 * x, y - 88) + 2 * canvas.clouds(dice, 6)) / dice.near(4.2, 0.5)
    folia = ramp(4 * np.abs(rings - np.floor(rings) - 0.5) - 1)
    cerebellum = mix((contrast.grey + contrast.white) / 2, contrast.fluid, 0.22 * folia)
    canvas.paint(Shape(hindbrain - 0.6).within(inside), cerebellum)

    pons, width = dice.near(88, 2) + 0.5 * level, dice.near(14.5, 1.5) - 0.3 * level
    canvas.paint(canvas.oval((0, pons - 2), (width + 1.8, 13)), contrast.thin_fluid, 1.5)
    canvas.paint(canvas.oval((0, pons), (width, 12)), contrast.white)
    canvas.paint(canvas.oval((0, pons + 10), (width - 3, 10)), contrast.white, 2)
    canvas.paint(canvas.oval((0, pons + 15), (dice.near(4, 1), 2.2)), contrast.fluid)
    canvas.paint(canvas.oval((dice.near(0, 3), pons - 13), (1.7, 1.7)), contrast.vessel)
    canvas.paint(canvas.oval((0, 70), (9, 2)), contrast.marrow)
    canvas.paint(canvas.oval((0, 63), (dice.near(6, 1), 4)), contrast.mucosa)
    for side in (-1, 1):
        canvas.paint(canvas.oval((side * 11, dice.near(63, 2)), (2.1, 3)), contrast.vessel)


def _sinuses(
    canvas: Canvas, dice: Dice, contrast: Contrast, head: np.ndarray, level: float
) -> None:
    cells = canvas.clouds(dice, 4.5) + 0.3 * level * canvas.clouds(dice, 5)
    walls = ramp(dice.between(0.8, 1.2) - distance_to_zero(cells, canvas.step))
    ethmoid = canvas.stroke((0, -9), (0, 32), (7, 13)).within(head - 4)
    canvas.paint(ethmoid, mix(contrast.air, contrast.mucosa, walls))
    for side in (-1, 1):
        sphenoid = canvas.oval((side * 6, dice.near(49, 2)), (6, dice.near(8, 2)))
        canvas.paint(sphenoid.grown(0.5 * cells + 0.6), 0.8 * contrast.mucosa)
        canvas.paint(sphenoid.grown(0.5 * cells - 0.4), contrast.air)
    bend = (dice.near(0, 2), dice.near(12, 6))
    for end in ((0, -21), (0, 42)):
        canvas.paint(canvas.stroke(bend, end, (1.3, 0.7)).within(head - 3), contrast.mucosa)


def _socket(
    canvas: Canvas,
    dice: Dice,
    contrast: Contrast,
    orbit: _Orbit,
    head: np.ndarray,
    grain: np.ndarray,
    level: float,
) -> None:
    """The bony cone with its fat, the medial and lateral rectus muscles and the optic nerve."""
    side, (x, y) = orbit.side, orbit.globe
    cone = canvas.stroke(
        (side * orbit.offset, 5), orbit.apex, (dice.near(17.5, 0.8) - 0.025 * level * level, 4)
    )
    canvas.paint(cone.grown(1.6).within(head - 5), contrast.bone)
    rim = canvas.stroke((side * (orbit.offset + 20), 10), (side * 38, 33), (2.4, 1.2))
    canvas.paint(rim.grown(1.2).within(head - 4), contrast.bone)
    canvas.paint(rim.grown(-0.6).within(head - 5), contrast.marrow)
    canvas.paint(cone.within(head - 2), contrast.orbital_fat * (1 + 0.06 * grain))

    # Thrown at every level, so that all of a patient's slices get the same later throws.
    girths, bend = (dice.near(2, 0.4), dice.near(2, 0.4)), dice.near(0, 1.5)
    if abs(level) > 5:
        return  # the muscles and the nerve lie at the height of the eyes
    for edge, girth in zip((-1, 1), girths, strict=True):
        insertion = (x + edge * orbit.radius, y)
        belly = ((insertion[0] + orbit.apex[0]) / 2 + edge * (2.2 + 0.2 * orbit.mass), 23)
        for end in (insertion, (orbit.apex[0] + 2 * edge, orbit.apex[1])):
            canvas.paint(canvas.stroke(belly, end, (girth, 0.7)), 1.15 * contrast.muscle)

    kink = ((x + orbit.apex[0]) / 2 + bend, 25)
    nerve = 1.7 - 0.05 * level * level
    canal = (orbit.apex[0] - 4 * side, orbit.apex[1] + 8)
    front = canvas.stroke(kink, (x - 2.5 * side, y + orbit.radius), (nerve, nerve))
    canvas.paint(front.grown(0.7), contrast.thin_fluid)
    canvas.paint(front, 0.85 * contrast.white)
    canvas.paint(canvas.stroke(kink, canal, (nerve, nerve)), 0.85 * contrast.white)


def _mass(
    canvas: Canvas, dice: Dice, contrast: Contrast, orbit: _Orbit, grain: np.ndarray, level: float
) -> None:
    """A lobulated, mottled mass behind the globe, in a thin capsule. Some are faint."""
    centre = (orbit.side * (orbit.offset - dice.between(1, 7)), dice.near(20, 2))
    radii = (orbit.mass, orbit.mass * dice.between(1.1, 1.3))
    lobes = canvas.clouds(dice, 7) + 0.1 * level * canvas.clouds(dice, 7)
    outline = canvas.oval(centre, radii, -orbit.side * dice.between(0.1, 0.35)).grown(0.9 * lobes)
    mottle = canvas.clouds(dice, 2.2) + 0.15 * level * grain
    signal = float(mix(contrast.orbital_fat, contrast.tumor, dice.between(0.4, 1)))
    canvas.paint(outline.grown(0.8), float(mix(contrast.muscle, signal, dice.between(0, 0.8))))
    canvas.paint(outline, signal * (1 + 0.07 * mottle))
    canvas.lesion[outline.window] = outline.depth > 0


def _eye(canvas: Canvas, contrast: Contrast, orbit: _Orbit, level: float) -> None:
    (x, y), radius = orbit.globe, orbit.radius

    def ahead(distance: float) -> Point:
        return (x + orbit.gaze * distance, y - distance)

    globe = canvas.oval(orbit.globe, (radius, radius))
    cornea = canvas.oval(ahead(radius - 5), (6, 6))
    for growth, signal in ((1, 0.8 * contrast.muscle), (0, contrast.fluid)):
        canvas.paint(globe.grown(growth), signal)
        canvas.paint(cornea.grown(growth), signal)
    if abs(level) < 5:
        canvas.paint(canvas.oval(ahead(radius - 3), (7.5, 0.6)), contrast.lens)
        lens = canvas.oval(ahead(radius - 4.2), (4.6 - 0.1 * level * level, 2.1))
        canvas.paint(lens, contrast.lens)
