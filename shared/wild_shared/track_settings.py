"""The choices that a researcher makes about a track."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, model_validator

from wild_shared.errors import InputError
from wild_shared.records import Record, first_problem
from wild_shared.settings import MAX_SIDE, Box

HUB_NAME = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,95}/[A-Za-z0-9][A-Za-z0-9_.-]{0,95}$"
Method = Literal["default", "rfcft", "rfcft-nu", "rfcft-nf"]
LEAST_SIDE = 4
_LEAST_INSIDE = 0.5
"""The share of the first box that must lie in the picture. The rest is cut off."""

_Frame = Annotated[int, Field(ge=0, le=2**31 - 1)]
_Place = Annotated[float, Field(ge=-MAX_SIDE, le=MAX_SIDE)]


def default_backbone(method: Method) -> str:
    return "facebook/dinov2-small" if method == "default" else "timm/vgg19.tv_in1k"


class TrackSettings(Record):
    """The options of `wild track` and of a track job."""

    box: tuple[_Place, _Place, _Place, _Place] = Field(description="Around the animal in `frame`, as x, y, w, h.")
    frame: _Frame = 0
    method: Method = Field("default", description="`rfcft-nu` and `rfcft-nf` are the paper's two ablations.")
    first: _Frame = Field(0, description="Track back to this frame.")
    last: _Frame | None = Field(None, description="Track on to this frame; the video's last if not given.")
    frame_rate: float | None = Field(None, ge=1e-4, le=10_000, description="Rate of footage that has no timestamps.")
    px_per_m: float | None = Field(None, ge=1e-3, le=1e9, description="Gives distance and speed in metres.")

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if min(self.box[2:]) < LEAST_SIDE:
            raise ValueError(f"the box's W and H are its width and height in pixels; make each at least {LEAST_SIDE}")
        if self.frame < self.first or (self.last is not None and self.frame > self.last):
            raise ValueError("the box's frame is not between the first and the last; change one of them")
        return self

    @classmethod
    def of(cls, **options: Any) -> Self:
        """Build from a user's values. Raises InputError for a bad one."""
        try:
            return cls(**options)
        except ValidationError as error:
            raise InputError(first_problem(error).removeprefix("Value error, ")) from error

    def frames(self, count: int) -> range:
        """The frames to track, in a video that has `count`. Raises InputError if the box's is not among them."""
        if self.frame >= count:
            raise InputError(f"there is no frame {self.frame}; the video has frames 0 to {count - 1}")
        return range(self.first, count if self.last is None else min(self.last + 1, count))

    def box_inside(self, width: int, height: int) -> Box:
        """The box, cut to a picture. Raises InputError if most of it lies outside."""
        x, y, w, h = self.box
        left, top, right, bottom = map(round, (max(x, 0), max(y, 0), min(x + w, width), min(y + h, height)))
        if min(right - left, bottom - top) < 2 or (right - left) * (bottom - top) < _LEAST_INSIDE * w * h:
            raise InputError(
                f"the box {x:g},{y:g},{w:g},{h:g} is outside the {width}x{height} picture; give X,Y,W,H in its pixels"
            )
        return Box(left, top, right - left, bottom - top)
