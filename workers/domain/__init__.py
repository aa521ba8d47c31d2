"""Frozen types and pure decisions. Nothing here does I/O."""
