"""Validated records, and the container that stores one beside its arrays.

Models, indexes and slices are safetensors files whose only metadata entry, `wildgrid`, is a record as JSON.
"""

import json
from collections.abc import Mapping
from typing import Any, Self, TypeVar

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, ValidationError

from wild_shared.errors import InputError

Array = NDArray[Any]


class Record(BaseModel):
    """Immutable, and strict about unknown fields."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class Options(Record):
    """A record that a user fills in."""

    @classmethod
    def of(cls, **options: Any) -> Self:
        """Raises InputError for a bad value."""
        try:
            return cls(**options)
        except ValidationError as error:
            raise InputError(first_problem(error)) from error


R = TypeVar("R", bound=Record)


def first_problem(error: ValidationError) -> str:
    """The first complaint of a validation, as `field: reason`."""
    problem = error.errors()[0]
    return ": ".join(filter(None, [".".join(map(str, problem["loc"])), problem["msg"].removeprefix("Value error, ")]))


def pack(header: Record, arrays: Mapping[str, Array]) -> bytes:
    """Equal content gives equal bytes."""
    contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    return safetensors.numpy.save(contiguous, metadata={"wildgrid": header.model_dump_json()})


def unpack(content: bytes, kind: type[R]) -> tuple[R, dict[str, Array]]:
    """The inverse of `pack`. Raises ValueError with a short reason."""
    try:
        arrays = safetensors.numpy.load(content)
        length = int.from_bytes(content[:8], "little")
        return kind.model_validate_json(json.loads(content[8 : 8 + length])["__metadata__"]["wildgrid"]), arrays
    except safetensors.SafetensorError as error:
        raise ValueError("it is not a whole safetensors file") from error
    except (KeyError, TypeError) as error:
        raise ValueError("another program made it") from error
    except ValidationError as error:
        raise ValueError(first_problem(error)) from error
