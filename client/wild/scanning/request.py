"""What `wild.detect` asks of its child process."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Request:
    """The arguments of `wild.detect`, as plain values."""

    paths: list[Path]
    model: bytes | Path | None
    output: Path | None
    analysis: dict[str, Any]
    deployments: str | Path | None = None
    devices: tuple[str, ...] = ()
    scheduler: str | None = None
    heatmap: bool = False
    overlay: bool = False
    dry_run: bool = False
    only: list[tuple[Path, str]] | None = None
    """After a crash: the sources that are left, in place of `paths`."""
    avoided: frozenset[int] | None = None
    """For a file under suspicion: scan it in small units, but not those that start at these frames."""
    folder: Path = field(default_factory=Path.cwd)
