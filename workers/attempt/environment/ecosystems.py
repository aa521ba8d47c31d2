"""The ecosystems that drafthand knows."""

from workers.attempt.environment.ecosystem import Ecosystem
from workers.attempt.environment.python.ecosystem import Python

ECOSYSTEMS: tuple[Ecosystem, ...] = (Python(),)
