"""One stream of events on standard error, for people or as JSON. Fields go in a record's `extra`."""

import logging

import structlog
from structlog.typing import Processor

REQUESTS = logging.getLogger("wild_server.requests")


def start_logging(*, as_json: bool, requests: bool) -> None:
    fields: list[Processor] = [
        structlog.processors.TimeStamper(fmt="iso", utc=True),
        structlog.stdlib.add_log_level,
        structlog.stdlib.ExtraAdder(),
    ]
    plain = structlog.dev.ConsoleRenderer(colors=False, exception_formatter=structlog.dev.plain_traceback)
    rendering = [structlog.processors.format_exc_info, structlog.processors.JSONRenderer()] if as_json else [plain]
    steps = [structlog.stdlib.ProcessorFormatter.remove_processors_meta, *rendering]
    handler = logging.StreamHandler()
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(foreign_pre_chain=fields, processors=steps))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("wild_server").setLevel(logging.INFO)
    REQUESTS.setLevel(logging.INFO if requests else logging.WARNING)
