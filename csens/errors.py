"""The errors that csens raises on purpose."""


class InputError(ValueError):
    """A problem that the user can fix, stated in one line. Commands show no traceback for it."""


class DivergenceError(InputError):
    """Training blew up, so there is no model to vote with."""
