"""The ecosystems that drafthand knows."""

from workers.attempt.environment.ecosystem import Ecosystem
from workers.attempt.environment.go.ecosystem import Go
from workers.attempt.environment.javascript.ecosystem import JavaScript
from workers.attempt.environment.python.ecosystem import Python
from workers.attempt.environment.rust.ecosystem import Rust

ECOSYSTEMS: tuple[Ecosystem, ...] = (Python(), JavaScript(), Go(), Rust())
