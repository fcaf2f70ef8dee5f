"""The choices that a researcher makes about an analysis, and the part of them that a scan depends on."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

from pydantic import Field

from wild_shared.errors import InputError
from wild_shared.records import Options, Record

WINDOW = 32
"""The side of the square that the network looks at, in working pixels."""
DEFAULT_STRIDE = 15
MAX_SIDE = 16384
MAX_PIXELS = 8192 * 8192
"""The largest picture, before and after scaling."""
MAX_FRAME_RATE = 10_000

FrameRate = Annotated[float, Field(ge=1e-4, le=MAX_FRAME_RATE)]
Stride = Annotated[int, Field(ge=1, le=1024)]
Scale = Annotated[float, Field(ge=0.01, le=8)]


class Box(NamedTuple):
    """A rectangle in pixels of the upright, unscaled picture."""

    x: Annotated[int, Field(ge=0, le=MAX_SIDE)]
    y: Annotated[int, Field(ge=0, le=MAX_SIDE)]
    w: Annotated[int, Field(ge=1, le=MAX_SIDE)]
    h: Annotated[int, Field(ge=1, le=MAX_SIDE)]


def cut_to_picture(box: Sequence[float], size: tuple[int, int], least_inside: float) -> Box | None:
    """The part of x, y, w, h that lies in a picture; None if that is under 2 pixels a side or under this share."""
    x, y, w, h = box
    left, top, right, bottom = map(round, (max(x, 0), max(y, 0), min(x + w, size[0]), min(y + h, size[1])))
    inside = Box(left, top, right - left, bottom - top)
    return inside if min(inside.w, inside.h) >= 2 and inside.w * inside.h >= least_inside * w * h else None


Masks = Annotated[tuple[Box, ...], Field(max_length=64)]


class ScanSettings(Record):
    """With the network, the slice and the arithmetic version, all that a scan's bits depend on."""

    stride: Stride = DEFAULT_STRIDE
    scale: Scale = 1.0
    masks: Masks = ()

    def working_size(self, width: int, height: int) -> tuple[int, int]:
        """The size at which a picture is scanned. Raises InputError if it holds no window or is too large."""
        across, down = round(width * self.scale), round(height * self.scale)
        size = f"{width}x{height} at scale {self.scale:g} is {across}x{down}"
        if min(across, down) < WINDOW:
            raise InputError(f"{size}, smaller than one {WINDOW}x{WINDOW} window; use a larger --scale")
        if max(across, down) > MAX_SIDE or across * down > MAX_PIXELS:
            raise InputError(f"{size}, over the limit of {MAX_PIXELS // 10**6} megapixels; use a smaller --scale")
        return across, down


class Analysis(Options):
    """The options of `wild detect`, `wild submit` and a job."""

    stride: Stride = Field(DEFAULT_STRIDE, description="Working pixels between windows.")
    scale: Scale | None = Field(None, description="Working scale; the model's own if not given.")
    fps: float | None = Field(None, ge=1e-4, le=1000, description="Analyse at most this many frames a second.")
    masks: Masks = Field((), description="Regions to ignore, each as x, y, w, h.")
    frame_rate: FrameRate | None = Field(None, description="Rate of footage that has no timestamps.")
    nest: Box | None = Field(None, description="The nest as x, y, w, h; with it, events tell on-nest from present.")
    smooth_s: float = Field(1.0, ge=0, le=3600, description="Seconds of clear evidence that start or end a bout.")

    def check_fit(self, width: int, height: int, model_scale: float) -> None:
        """Raises InputError unless a picture of this size can be analysed."""
        (settings := self.scan_settings(model_scale)).working_size(width, height)
        for name, box in [*(("mask", mask) for mask in self.masks), ("nest", self.nest)]:
            if box and (box.x >= width or box.y >= height):
                numbers = ",".join(map(str, box))
                raise InputError(
                    f"the {name} {numbers} is outside the {width}x{height} picture; give X,Y,W,H in its pixels"
                )
        if self.nest:
            x, y = self.nest.x + self.nest.w / 2, self.nest.y + self.nest.h / 2
            reach = round(WINDOW / 2 / settings.scale)
            for mask in self.masks:
                if mask.x - reach < x < mask.x + mask.w + reach and mask.y - reach < y < mask.y + mask.h + reach:
                    raise InputError(
                        f"the mask {','.join(map(str, mask))} hides the nest, since every window that touches a mask "
                        f"is ignored; keep masks {reach} pixels from the nest's centre"
                    )

    def scan_settings(self, model_scale: float) -> ScanSettings:
        return ScanSettings(stride=self.stride, scale=self.scale or model_scale, masks=self.masks)
