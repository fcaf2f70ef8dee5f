"""The choices that a researcher makes about a track."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from wild_shared.errors import InputError
from wild_shared.records import Options
from wild_shared.settings import MAX_SIDE, Box, FrameRate, cut_to_picture

HUB_NAME = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,95}/[A-Za-z0-9][A-Za-z0-9_.-]{0,95}$"
Method = Literal["default", "rfcft", "rfcft-nu", "rfcft-nf"]
LEAST_SIDE = 4
_LEAST_INSIDE = 0.5
"""The share of the first box that must lie in the picture. The rest is cut off."""

_Frame = Annotated[int, Field(ge=0, le=2**31 - 1)]
_Place = Annotated[float, Field(ge=-MAX_SIDE, le=MAX_SIDE)]


def default_backbone(method: Method) -> str:
    return "facebook/dinov2-small" if method == "default" else "timm/vgg19.tv_in1k"


class TrackSettings(Options):
    """The options of `wild track` and of a track job."""

    box: tuple[_Place, _Place, _Place, _Place] = Field(description="Around the animal in `frame`, as x, y, w, h.")
    frame: _Frame = 0
    method: Method = Field("default", description="`rfcft-nu` and `rfcft-nf` are the paper's two ablations.")
    first: _Frame = Field(0, description="Track back to this frame.")
    last: _Frame | None = Field(None, description="Track on to this frame; the video's last if not given.")
    frame_rate: FrameRate | None = Field(None, description="Rate of footage that has no timestamps.")
    px_per_m: float | None = Field(None, ge=1e-3, le=1e9, description="Gives distance and speed in metres.")

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if min(self.box[2:]) < LEAST_SIDE:
            raise ValueError(f"the box's W and H are its width and height in pixels; make each at least {LEAST_SIDE}")
        if self.frame < self.first or (self.last is not None and self.frame > self.last):
            raise ValueError("the box's frame is not between the first and the last; change one of them")
        return self

    def frames(self, count: int) -> range:
        """The frames to track, in a video that has `count`. Raises InputError if the box's is not among them."""
        if self.frame >= count:
            raise InputError(f"there is no frame {self.frame}; the video has frames 0 to {count - 1}")
        return range(self.first, count if self.last is None else min(self.last + 1, count))

    def box_inside(self, width: int, height: int) -> Box:
        """The box, cut to a picture. Raises InputError if most of it lies outside."""
        if not (inside := cut_to_picture(self.box, (width, height), _LEAST_INSIDE)):
            numbers = ",".join(f"{number:g}" for number in self.box)
            raise InputError(f"the box {numbers} is outside the {width}x{height} picture; give X,Y,W,H in its pixels")
        return inside
