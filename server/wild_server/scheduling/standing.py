"""How far an account is trusted, and how its work changes that. Pure."""

from typing import NamedTuple

FIRST_QUOTA = 4
"""Enough for one machine to download while it computes."""
MOST_QUOTA = 512
UNCHECKED_PER_QUOTA = 4
"""Answers that may await a verdict for each attempt that may be held: answering fast gains no extra work."""
TRUST_STREAK = 8
SPOT_CHECK_RATE = 0.02
"""The share of a trusted account's answers that still get a second copy."""
AUDIT_RATE = 0.01
"""The share of validated units that a house machine computes again, whoever answered."""
FREE_FAILURES = 3
FIRST_REST_S = 30.0
LONGEST_REST_S = 6 * 3600.0


class Standing(NamedTuple):
    quota: int = FIRST_QUOTA
    streak: int = 0
    """Answers in a row that another account confirmed."""
    failures: int = 0
    """Since its last valid answer."""
    rests_until: float = 0.0
    audited: bool = False
    valid: int = 0
    invalid: int = 0
    errors: int = 0
    windows: int = 0
    """In its valid answers: its credit."""

    @property
    def trusted(self) -> bool:
        return self.streak >= TRUST_STREAK

    def after_valid(self, windows: int, *, confirmed: bool) -> "Standing":
        return self._replace(
            quota=min(self.quota + 1, MOST_QUOTA),
            streak=self.streak + confirmed,
            failures=0,
            rests_until=0.0,
            valid=self.valid + 1,
            windows=self.windows + windows,
        )

    def after_doubt(self, windows: int) -> "Standing":
        """An answer that was valid no longer is. It earns everything again if it is confirmed."""
        return self._replace(
            quota=max(self.quota - 1, 1),
            streak=max(self.streak - 1, 0),
            valid=self.valid - 1,
            windows=self.windows - windows,
        )

    def after_invalid(self, now: float) -> "Standing":
        return self.after_failure(now)._replace(streak=0, invalid=self.invalid + 1)

    def after_failure(self, now: float, attempts: int = 1) -> "Standing":
        """Attempts ended in an error, expired or were given back. That it costs something stops picking of units."""
        past_free = min(self.failures - FREE_FAILURES, 32)
        rest = min(FIRST_REST_S * 2**past_free, LONGEST_REST_S) if past_free >= 0 else 0
        return self._replace(quota=max(self.quota >> attempts, 1), failures=self.failures + 1, rests_until=now + rest)

    def after_caught(self) -> "Standing":
        return Standing(quota=1, invalid=self.invalid, errors=self.errors)

    def allowance(self, live: int, unchecked: int) -> tuple[int, int]:
        """How many more attempts it may take, and how many of them may be at units that nobody has answered.

        Confirming the answers of others is allowed for longer, or two accounts could wait for each other for ever.
        """
        room = UNCHECKED_PER_QUOTA * max(self.quota, FIRST_QUOTA) - unchecked - live
        total = max(0, min(self.quota - live, 2 * room + unchecked + live))
        return total, max(0, min(total, room))
