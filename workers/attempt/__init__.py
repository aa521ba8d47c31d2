"""One attempt at a task, from set-up to proof. It knows no GitHub, SQL or settings."""
