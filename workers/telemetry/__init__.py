"""Traces and logs. They hold ids, paths and summaries, never source, prompts or secrets."""
