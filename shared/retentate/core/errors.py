"""The errors that a user can act on. Anything else that is raised is a bug."""

from retentate.core.options import as_keyword, options_in, worded


class RetentateError(Exception):
    """Carries a message that says what went wrong, where, and what to do next.

    Attributes:
        template: The message with its options not yet worded. `str` words them as keywords.
        hint: A similar name that exists, as " Did you mean ...?", or nothing.
    """

    def __init__(self, template: str, hint: str = "") -> None:
        super().__init__(template, hint)
        self.template, self.hint = template + hint, hint

    def __str__(self) -> str:
        return worded(self.template, as_keyword)

    @property
    def options(self) -> list[str]:
        """The keywords of the options that the message names, the one at fault first."""
        return options_in(self.template)


class InputError(RetentateError):
    """A file, option or setting is wrong, ambiguous or past a stated limit."""


class NotFoundError(InputError):
    """Nothing is stored under that name."""


class AuthenticationError(RetentateError):
    """The bearer token is missing or wrong."""


class UnavailableError(RetentateError):
    """A server or store cannot be reached. Trying again may work."""


class OverloadedError(UnavailableError):
    """A limit on calls or queued jobs is reached. Trying again later will work."""


class StorageError(RetentateError):
    """A store is full, forbidden, damaged or of a newer format. Trying again will not help."""


class FullError(StorageError):
    """A store has no room for what was to be written."""


class DamagedError(StorageError):
    """A stored thing was read, and is not as it was written."""


class InfeasibleError(RetentateError):
    """The request was understood, and nothing satisfies it."""


class NotOfferedError(RetentateError):
    """The API has the call, and this server does not implement it."""


class CancelledError(RetentateError):
    """The job was stopped on request."""
