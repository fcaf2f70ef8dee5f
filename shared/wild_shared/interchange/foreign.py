"""Reading other tools' JSON."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, ValidationError

from wild_shared.errors import LabelError
from wild_shared.records import first_problem
from wild_shared.tables import read_text

MAX_FILE_BYTES = 256 << 20
"""Of JSON and XML."""


class Foreign(BaseModel):
    """Part of another tool's JSON, of which only the named fields are read."""

    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True)

    @classmethod
    def read(cls, path: Path, title: str) -> Self:
        try:
            return cls.model_validate_json(read_text(path, MAX_FILE_BYTES))
        except ValidationError as error:
            raise LabelError(f"{path} is not {title} ({first_problem(error)}); export it again, as UTF-8") from None
