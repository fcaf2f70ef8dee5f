"""The choices that a researcher makes about an analysis, and the part of them that a scan depends on."""

from typing import Annotated, Any, NamedTuple, Self

from pydantic import Field, ValidationError

from wild_shared.errors import InputError
from wild_shared.records import Record, first_problem

WINDOW = 32
"""The side of the square that the network looks at, in working pixels."""
DEFAULT_STRIDE = 15
MAX_SIDE = 16384
MAX_PIXELS = 8192 * 8192
"""The largest picture, before and after scaling."""

Stride = Annotated[int, Field(ge=1, le=1024)]
Scale = Annotated[float, Field(ge=0.01, le=8)]


class Box(NamedTuple):
    """A rectangle in pixels of the upright, unscaled picture."""

    x: Annotated[int, Field(ge=0, le=MAX_SIDE)]
    y: Annotated[int, Field(ge=0, le=MAX_SIDE)]
    w: Annotated[int, Field(ge=1, le=MAX_SIDE)]
    h: Annotated[int, Field(ge=1, le=MAX_SIDE)]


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


class Analysis(Record):
    """The options of `wild detect`, `wild submit` and a job."""

    stride: Stride = Field(DEFAULT_STRIDE, description="Working pixels between windows.")
    scale: Scale | None = Field(None, description="Working scale; the model's own if not given.")
    fps: float | None = Field(None, ge=1e-4, le=1000, description="Analyse at most this many frames a second.")
    masks: Masks = Field((), description="Regions to ignore, each as x, y, w, h.")
    frame_rate: float | None = Field(None, ge=1e-4, le=10_000, description="Rate of footage that has no timestamps.")
    nest: Box | None = Field(None, description="The nest as x, y, w, h; with it, events tell on-nest from present.")
    smooth_s: float = Field(1.0, ge=0, le=3600, description="Seconds of clear evidence that start or end a bout.")

    @classmethod
    def of(cls, **options: Any) -> Self:
        """Build from a user's values. Raises InputError for a bad one."""
        try:
            return cls(**options)
        except ValidationError as error:
            raise InputError(first_problem(error)) from error

    def check_fit(self, width: int, height: int, model_scale: float) -> None:
        """Raises InputError unless a picture of this size can be analysed."""
        self.scan_settings(model_scale).working_size(width, height)
        for name, box in [*(("mask", mask) for mask in self.masks), ("nest", self.nest)]:
            if box and (box.x >= width or box.y >= height):
                numbers = ",".join(map(str, box))
                raise InputError(
                    f"the {name} {numbers} is outside the {width}x{height} picture; give X,Y,W,H in its pixels"
                )

    def scan_settings(self, model_scale: float) -> ScanSettings:
        return ScanSettings(stride=self.stride, scale=self.scale or model_scale, masks=self.masks)
