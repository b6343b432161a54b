"""Errors whose message is written for the user."""


class RochelobeError(Exception):
    """A fault in what the user gave us. The command line prints it without a traceback."""


class UnreadableError(RochelobeError):
    """One message or file cannot be read, and trying again will not help. The rest of the run goes on."""
