"""The paths of this server that the App's registration names."""

WEBHOOK_PATH = "/webhook"
CALLBACK_PATH = "/auth/callback"
RUNS_PATH = "/runs"
