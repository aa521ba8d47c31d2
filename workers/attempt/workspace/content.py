"""Tells text from what only looks like a file of text."""

# As far as git looks for a NUL.
_SNIFFED_BYTES = 8_000


def is_binary(content: bytes) -> bool:
    return b"\0" in content[:_SNIFFED_BYTES]


def is_lfs_pointer(content: bytes) -> bool:
    return content.startswith(b"version https://git-lfs.github.com/spec/")
