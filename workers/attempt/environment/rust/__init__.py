"""Cargo packages and workspaces."""
