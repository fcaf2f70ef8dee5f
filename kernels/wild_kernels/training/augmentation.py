"""Random changes of pose and light, so that ten frames stand for a camera's other hours and days."""

import cv2
import numpy as np

from wild_shared.records import Array

_LUMA = np.array([0.3, 0.59, 0.11], np.float32)
_GREY_SHARE = 0.1


def _within(rng: np.random.Generator, limit: float, *shape: int) -> Array:
    return (rng.random(shape, np.float32) * 2 - 1) * limit


def vary_pose(cuts: Array, rng: np.random.Generator) -> None:
    """Mirror, turn, zoom, stretch and nudge."""
    count = len(cuts)
    angle = _within(rng, 0.25, count)
    zoom = np.exp(_within(rng, 0.35, count, 1) + _within(rng, 0.12, count, 2))
    zoom[:, 0] *= rng.choice([-1, 1], count)
    cos, sin = np.cos(angle), np.sin(angle)
    cuts["axes"] = np.stack([cos, -sin, sin, cos], axis=1).reshape(-1, 2, 2) * zoom[:, None]
    cuts["centre"] += _within(rng, 1, count, 2)


def vary_light(examples: Array, rng: np.random.Generator) -> None:
    """Exposure, white balance, saturation, haze, tone, shadow and noise. Some turn grey, as under infrared light."""
    count = len(examples)
    saturation = np.where(rng.random(count) < _GREY_SHARE, 0, np.exp(_within(rng, 0.6, count)))[:, None, None]
    hues = (np.eye(3, dtype=np.float32) + _within(rng, 0.3, count, 3, 3)) @ (np.eye(3, dtype=np.float32) - _LUMA)
    cast = _within(rng, 0.18, count, 3, 1) * (saturation > 0)
    gain = np.exp(0.45 * rng.standard_normal((count, 1, 1), np.float32) - 0.1 + cast)
    haze = _within(rng, 1, count, 1, 1) ** 3
    examples["colour"][..., :3] = gain * (_LUMA + saturation * hues)
    examples["colour"][..., 3:] = gain * haze * np.where(haze > 0, 30, 10)
    examples["tone"] = _within(rng, 0.8, count)
    examples["shade"][:, :2] = _within(rng, 0.1, count, 2)
    examples["shade"][:, 2] = 0.5 + _within(rng, 1, count)
    examples["shade"][:, 3] = np.exp(_within(rng, 0.4, count)) - 1
    examples["grain"] = 8 * rng.random(count, np.float32) ** 3
    examples["seed"] = rng.integers(1 << 32, size=count, dtype=np.uint32)


def vary_coat(examples: Array, rng: np.random.Generator) -> None:
    """Light, colour and size a pasted animal apart from its ground: it may be in the sun, or be the other sex."""
    count = len(examples)
    sun, haze, smaller = rng.random((3, count, 1), np.float32) ** 2
    examples["tint"] = np.exp(_within(rng, 0.5, count, 1) + 0.6 * sun + _within(rng, 0.4, count, 3))
    examples["lift"] = 70 * haze * (1 + _within(rng, 0.9, count, 3))
    examples["animal"]["axes"] *= np.exp(0.4 * smaller[..., None])


def another_day(rgb: Array, rng: np.random.Generator) -> Array:
    """An empty frame out of focus and under patches of sun and shade."""
    height, width = rgb.shape[:2]
    patch = rng.uniform(12, 48)
    light = np.exp(rng.normal(0, 0.35, (int(height / patch) + 2, int(width / patch) + 2))).astype(np.float32)
    blurred = cv2.GaussianBlur(rgb, (0, 0), 0.05 + 1.2 * rng.random() ** 2)
    lit = cv2.multiply(
        blurred, cv2.resize(cv2.merge([light] * 3), (width, height), interpolation=cv2.INTER_CUBIC), dtype=cv2.CV_8U
    )
    return cv2.LUT(lit, (255 * np.linspace(0, 1, 256) ** np.exp(rng.uniform(-0.7, 0.7))).astype(np.uint8))
