"""Reports on their way to the coordinator. Each stays on disk until it is acknowledged."""

import logging
import threading
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from wild_client.connection import Connection
from wild_shared.files import write_file
from wild_shared.protocol.base import MAX_BATCH
from wild_shared.protocol.work import Receipt, Report, Reports

BATCH_BYTES = 4 << 20
log = logging.getLogger("wild_client")


class Outbox:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._reports: dict[str, Report] = {}
        self._changed = threading.Condition()
        folder.mkdir(exist_ok=True)
        for path in sorted(folder.iterdir()):
            try:
                report = Report.model_validate_json(path.read_bytes())
                self._reports[report.attempt] = report
                path.replace(folder / report.attempt)  # a crash may have left it whole under its draft name
            except ValidationError:
                path.unlink()

    @property
    def attempts(self) -> list[str]:
        with self._changed:
            return list(self._reports)

    def put(self, report: Report) -> None:
        """If the disk is full, the report is still sent from memory."""
        with self._changed:
            if report.attempt in self._reports and report.result is None:
                return
            with suppress(OSError):
                write_file(self._folder / report.attempt, report.model_dump_json().encode(), durable=True)
            self._reports[report.attempt] = report
            self._changed.notify_all()

    def wait(self, *, empty: bool, seconds: float) -> bool:
        """Until the outbox is empty, or until it is not. Returns whether that came about."""
        with self._changed:
            return self._changed.wait_for(lambda: empty != bool(self._reports), seconds)

    def send(self, connection: Connection) -> None:
        """Send the oldest reports in one request. Raises ServerError, and then keeps them."""
        batch: dict[str, Report] = {}
        size = 0
        with self._changed:
            for report in self._reports.values():
                size += len(report.result or b"")
                if batch and (size > BATCH_BYTES or len(batch) == MAX_BATCH):
                    break
                batch[report.attempt] = report
        receipts = connection.call("POST", "/work/reports", list[Receipt], Reports(reports=tuple(batch.values())))
        with self._changed:
            for receipt in receipts:
                if not receipt.recorded:
                    log.info("A report was not needed: %r", receipt.reason)
                if receipt.attempt in batch and self._reports.get(receipt.attempt) is batch[receipt.attempt]:
                    del self._reports[receipt.attempt]
                    with suppress(OSError):  # sending it again after a restart is harmless
                        (self._folder / receipt.attempt).unlink(missing_ok=True)
            self._changed.notify_all()
