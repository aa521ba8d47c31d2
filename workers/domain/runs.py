"""The states of a run."""

from enum import StrEnum


class RunState(StrEnum):
    QUEUED = "queued"
    PREPARING = "preparing"
    WORKING = "working"
    VERIFYING = "verifying"
    PARKED = "parked"
    PUBLISHING = "publishing"
    DONE = "done"
