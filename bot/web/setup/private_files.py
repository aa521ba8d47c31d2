"""Files that only their owner can read, from their first byte on."""

import os
import tempfile
from pathlib import Path

from workers.domain.errors import UserError


def write_private(path: Path, text: str) -> None:
    """All or nothing. A link stays a link."""
    target = path.resolve()
    try:
        descriptor, temporary = tempfile.mkstemp(dir=target.parent, prefix=f"{target.name}-")
        with os.fdopen(descriptor, "wb") as file:
            file.write(text.encode())
            file.flush()
            os.fsync(file.fileno())
        Path(temporary).replace(target)
    except OSError as error:
        raise UserError(
            f"Cannot write {path}: {error.strerror}. Make it and its folder writable."
        ) from error
