"""The error that people are shown."""


class UserError(Exception):
    """Something a person can mend. The message names the cause and the mend."""
