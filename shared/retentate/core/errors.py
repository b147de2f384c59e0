"""The errors that a user can act on. Anything else that is raised is a bug."""


class RetentateError(Exception):
    """Carries a message that says what went wrong, where, and what to do next."""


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
    """A store is full, damaged, forbidden or of a newer format. Trying again will not help."""


class InfeasibleError(RetentateError):
    """The request was understood, and nothing satisfies it."""


class NotOfferedError(RetentateError):
    """The API has the call, and this server does not implement it."""


class CancelledError(RetentateError):
    """The job was stopped on request."""
