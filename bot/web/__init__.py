"""The HTTP server: webhook intake, set-up, run pages, health and metrics."""
