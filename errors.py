"""Errors whose message is written for the user: one line that names the cause."""


class BackglanceError(Exception):
    """Something failed that the user's input did not cause."""

    exit_code = 1


class InputError(BackglanceError):
    """A file, question or setting cannot be used as given."""

    exit_code = 2


class StoreError(BackglanceError):
    """Memory cannot be read or written."""


class ModelError(BackglanceError):
    """One model call failed for good; the next may still work."""


class ModelUnavailableError(ModelError):
    """No model call can work, so trying more is pointless."""
