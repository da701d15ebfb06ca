"""The exception type for errors that a user can correct."""


class SemindexError(Exception):
    """An error in the user's input or environment, with a one-line message.

    The message gives the location, the cause and the remedy. It never quotes note text.
    """


def format_error(error: BaseException) -> str:
    """Return the first line of `error`'s message, with its type if it is unexpected."""
    prefix = "" if isinstance(error, SemindexError) else f"{type(error).__name__}: "
    return f"{prefix}{error}".partition("\n")[0]


def check_positive_count(count: int | None, parameter_name: str) -> None:
    """Raise if `count` is set and below 1, naming the parameter and its command-line option."""
    if count is not None and count < 1:
        option = f"--{parameter_name.replace('_', '-')}"
        raise SemindexError(f"{parameter_name} ({option}) must be at least 1, got {count}")
