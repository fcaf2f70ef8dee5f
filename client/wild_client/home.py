"""The volunteer's data folder.

config.toml     limits, edited by the volunteer
account.json    the coordinator's address and the token, from `join`
machine         this machine's random key
paused          present while paused
status.json     what the daemon is doing
usage.json      bytes downloaded this month
work/           downloads, whole or in part
outbox/         reports that the coordinator has not yet acknowledged
"""

import secrets
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import platformdirs
from filelock import FileLock, Timeout
from pydantic import ValidationError

from wild_client.manners import TEMPLATE
from wild_client.options import DEFAULT_SERVER
from wild_shared.errors import InputError
from wild_shared.files import write_file
from wild_shared.protocol.base import Reply

R = TypeVar("R", bound=Reply)


class Credentials(Reply):
    server: str
    token: str


class Activity(Reply):
    doing: str
    devices: list[str]
    held: int
    unsent: int
    units: int
    """Computed since the daemon started."""
    frames: int


class Usage(Reply):
    month: str
    size: int


class Home:
    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder or platformdirs.user_data_path("wildgrid", appauthor=False) / "client"
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.config, self.pause_file = self.folder / "config.toml", self.folder / "paused"
        self.work, self.outbox = self.folder / "work", self.folder / "outbox"
        self.lock = FileLock(self.folder / "run.lock")
        self._usage = self._saved_usage = self._load("usage.json", Usage)
        self._counting = threading.Lock()
        if not self.config.exists():
            write_file(self.config, TEMPLATE.encode())

    @property
    def joined(self) -> Credentials | None:
        return self._load("account.json", Credentials)

    def remember(self, credentials: Credentials) -> None:
        path = self.folder / "account.json"
        path.touch()
        path.chmod(0o600)  # before the token is in it
        path.write_text(credentials.model_dump_json(), "utf-8")

    def credentials(self, server: str | None, token: str | None) -> Credentials:
        """What was given, completed from `join`. A stored token goes only to the coordinator that issued it."""
        joined = self.joined
        server = (server or (joined.server if joined else DEFAULT_SERVER)).rstrip("/")
        if token := token or (joined.token if joined and joined.server == server else None):
            return Credentials(server=server, token=token)
        raise InputError(f"no token for {server}; run `wild-client join CODE --server URL`, or give --token")

    def machine_key(self) -> str:
        path = self.folder / "machine"
        if not path.exists():
            write_file(path, secrets.token_hex(12).encode(), durable=True)
        return path.read_bytes()[:24].hex()

    @property
    def running(self) -> bool:
        with suppress(Timeout), self.lock.acquire(timeout=0):
            return False
        return True

    @property
    def activity(self) -> Activity | None:
        return self._load("status.json", Activity) if self.running else None

    def publish(self, activity: Activity) -> None:
        write_file(self.folder / "status.json", activity.model_dump_json().encode())

    @property
    def downloaded(self) -> int:
        """Bytes this calendar month."""
        usage = self._usage
        return usage.size if usage and usage.month == time.strftime("%Y-%m") else 0

    def count_download(self, size: int) -> None:
        with self._counting:
            self._usage = Usage(month=time.strftime("%Y-%m"), size=self.downloaded + size)

    def save_usage(self) -> None:
        if (usage := self._usage) and usage != self._saved_usage:
            write_file(self.folder / "usage.json", usage.model_dump_json().encode(), durable=True)
            self._saved_usage = usage

    def _load(self, name: str, kind: type[R]) -> R | None:
        with suppress(FileNotFoundError, ValidationError):
            return kind.model_validate_json((self.folder / name).read_bytes())
        return None
