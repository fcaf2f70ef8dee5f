"""The life of a unit: leasing it, judging its answers, and what that does to a volunteer's standing."""
