"""The volunteer's daemon.

the caller's thread   opens the devices, tests them now and then, and applies the limits once a second
the claimer           asks for work and waits for it; its requests are also the heartbeat
one for each attempt  downloads, scans, and fills the outbox (`workbench`)
the sender            empties the outbox
"""

import logging
import platform
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from datetime import datetime
from queue import Empty, SimpleQueue

from wild_client.backoff import Backoff
from wild_client.connection import Connection, Refused
from wild_client.home import Activity, Home
from wild_client.manners import Limits, is_unplugged, read_limits, reason_to_rest
from wild_client.outbox import Outbox
from wild_client.workbench import Unobtainable, Workbench
from wild_kernels.engine import Engine
from wild_shared import __version__
from wild_shared.commands import explain
from wild_shared.errors import Cancelled, DeviceError, InputError, ServerError
from wild_shared.protocol.base import PROTOCOL, one_line
from wild_shared.protocol.people import Account, Role
from wild_shared.protocol.work import Assignment, Claim, DeviceInfo, Machine, Work
from wild_shared.results.features import ARITHMETIC

HEARTBEAT_S = 10.0
"""Also the longest that a busy machine takes to hear of a cancelled job."""
WAIT_S = 25.0
SELF_TEST_S = 1800.0
LAST_SEND_S = 3.0
MOST_UNSENT = 256
FREE_FAILURES = 2
"""Units in a row that may prove unreadable before the machine suspects itself."""
log = logging.getLogger("wild_client")


class Daemon:
    def __init__(self, home: Home, connection: Connection) -> None:
        self._home, self._connection = home, connection
        self._outbox, self._key = Outbox(home.outbox), home.machine_key()
        self._limits = read_limits(home.config)
        self._role: Role | None = None
        self._bench: Workbench | None = None
        self._machine: Machine | None = None
        self._stop_requests: SimpleQueue[Exception | None] = SimpleQueue()
        self._stopping, self._stopped, self._nudge = threading.Event(), threading.Event(), threading.Event()
        self._resting: str | None = "starting"
        self._idle_because = "starting"
        self._waits = False
        """A claim waits for work only once another has been told why there is none, so that `status` can say it."""
        self._dropped: set[str] = set()
        self._trouble: Exception | None = None
        self._troubled_until, self._troubles = 0.0, Backoff(10, 3600)
        self._failures = self._units = self._frames = 0
        self._published: Activity | None = None

    def stop(self, cause: Exception | None = None) -> None:
        """Safe in a signal handler."""
        self._stop_requests.put(cause)

    def run(self) -> None:
        """Returns after `stop`. Raises if no device works at the start, or if the coordinator shuts the account out."""
        engine: Engine | None = Engine(self._limits.devices, self._limits.cores)
        for step, until in ((self._claim, self._stopping), (self._send, self._stopped)):
            threading.Thread(target=self._repeat, args=[step, until], daemon=True).start()
        try:
            while not self._stopping.is_set():
                try:
                    if engine is None and time.monotonic() >= self._troubled_until:
                        engine = Engine(self._limits.devices, self._limits.cores)
                    if engine:
                        self._work_with(engine)
                    else:
                        self._tick()
                except DeviceError as error:
                    engine = None
                    self._rest_after(error)
        finally:
            self._stopping.set()
            self._nudge.set()
            self._outbox.wait(empty=True, seconds=LAST_SEND_S)
            self._stopped.set()
            with suppress(OSError):
                self._home.save_usage()

    def _work_with(self, engine: Engine) -> None:
        """Until asked to stop. Raises DeviceError once no device is left."""
        bench = Workbench(engine, self._connection, self._home, self._outbox, lambda: self._limits, self._ended)
        with engine, closing(bench):
            log.info("Computing on %s", ", ".join(device.id for device in engine.devices))
            self._bench, tested = bench, time.monotonic()
            try:
                while not self._stopping.is_set():
                    if not self._resting and time.monotonic() > tested + SELF_TEST_S:
                        engine.self_test()
                        tested = time.monotonic()
                    if not (devices := engine.devices):
                        raise DeviceError("every device has failed; run `wild devices` to see why")
                    facts = [
                        DeviceInfo(**{f: one_line(getattr(d, f)) for f in DeviceInfo.model_fields}) for d in devices
                    ]
                    name = one_line(platform.node(), 100) or "unnamed"
                    self._machine = Machine(key=self._key, name=name, version=__version__, devices=tuple(facts[:32]))
                    self._tick()
            finally:
                self._bench = self._machine = None

    def _tick(self) -> None:
        """Apply the limits, say what is going on, and wait a second."""
        was, self._resting = self._resting, self._reason_to_rest()
        if self._bench and self._resting:
            self._bench.release_all()
        with suppress(OSError):  # a full disk must not stop the outbox from being sent
            self._publish()
            self._home.save_usage()
        if was != self._resting:
            self._nudge.set()
        with suppress(Empty):
            cause = self._stop_requests.get(timeout=1)
            self._stopping.set()
            if cause:
                raise cause

    def _reason_to_rest(self) -> str | None:
        try:
            self._adopt(read_limits(self._home.config))
        except (InputError, OSError) as error:
            return f"paused: {explain(error)}"
        if self._trouble and time.monotonic() < self._troubled_until:
            return f"resting after a failure: {explain(self._trouble)}"
        clock, paused = datetime.now().astimezone().time(), self._home.pause_file.exists()
        return reason_to_rest(self._limits, clock, paused=paused, unplugged=is_unplugged())

    def _adopt(self, limits: Limits) -> None:
        self._limits = limits.for_the_house() if self._role is Role.HOUSE else limits

    def _publish(self) -> None:
        held = len(self._bench.attempts) if self._bench else 0
        activity = Activity(
            doing=self._resting or ("computing" if held else self._idle_because),
            devices=[device.id for device in self._bench.engine.devices] if self._bench else [],
            held=held,
            unsent=len(self._outbox.attempts),
            units=self._units,
            frames=self._frames,
        )
        before, self._published = self._published, activity
        if before and activity.doing != before.doing:
            log.info("%s", activity.doing[0].upper() + activity.doing[1:])
        if activity != before:
            self._home.publish(activity)

    def _ended(self, assignment: Assignment, failure: Exception | None) -> None:
        if failure is None:
            self._units, self._frames, self._failures = self._units + 1, self._frames + assignment.rows, 0
            self._troubles.reset()
        elif not isinstance(failure, Cancelled):
            self._failures += not isinstance(failure, Unobtainable)
            if isinstance(failure, InputError):
                log.warning("A unit could not be computed: %s", explain(failure))
            if not isinstance(failure, InputError) or self._failures > FREE_FAILURES:
                self._rest_after(failure)
        self._nudge.set()

    def _rest_after(self, failure: Exception) -> None:
        """Take no work for a while, longer each time: failing fast must not drain the coordinator's queue."""
        if time.monotonic() >= self._troubled_until:
            self._trouble, self._troubled_until = failure, time.monotonic() + self._troubles.pause()

    def _repeat(self, step: Callable[[], None], until: threading.Event) -> None:
        backoff = Backoff()
        while not until.is_set():
            try:
                step()
                backoff.reset()
            except ServerError as error:
                if isinstance(error, Refused) and error.shuts_out:
                    return self.stop(error)
                self._idle_because = f"waiting: {error}"
                until.wait(backoff.pause())
            except Exception as error:
                return self.stop(error)
        return None

    def _send(self) -> None:
        if self._outbox.wait(empty=False, seconds=1):
            self._outbox.send(self._connection)

    def _claim(self) -> None:
        if self._role is None:
            account = self._connection.call("GET", "/me", Account)
            self._role = account.role
            self._adopt(self._limits)
            log.info("Connected to %s as %s", self._connection.server, one_line(account.name))
        self._nudge.clear()
        bench, machine = self._bench, self._machine
        if not (bench and machine and not self._stopping.is_set() and self._ask(bench, machine)):
            self._nudge.wait(HEARTBEAT_S)

    def _ask(self, bench: Workbench, machine: Machine) -> bool:
        """One claim. Returns whether the next should follow at once."""
        # In this order: an attempt enters the outbox before it leaves the bench.
        held = {*bench.attempts, *(unsent := self._outbox.attempts)[:MOST_UNSENT]}
        self._dropped &= held
        resting = self._resting or time.monotonic() < self._troubled_until or len(unsent) >= MOST_UNSENT
        want = 0 if resting else bench.free_slots
        if not (want or held):
            return False
        claim = Claim(
            protocol=PROTOCOL,
            arithmetic=ARITHMETIC,
            machine=machine,
            held=tuple(held - self._dropped),
            want=want,
            max_bytes=bench.room,
            wait_s=WAIT_S if want and self._waits else 0,
        )
        self._waits = False
        work = self._connection.call("POST", "/work/claims", Work, claim)
        self._waits = work.reason is not None
        self._dropped.update(work.drop)
        bench.drop(work.drop)
        if bench is self._bench and not self._stopping.is_set():
            for assignment in work.assignments:
                if self._resting:  # since the claim began to wait
                    bench.release(assignment.attempt)
                else:
                    bench.take(assignment)
        if want and not work.drop:
            bench.sweep()
        self._idle_because = f"idle: {one_line(work.reason or 'no work is waiting')}"
        return bool(want or work.drop)
