"""The exception for invalid user input."""


class InputError(Exception):
    """Its message gives the location, the invalid value and the remedy. The CLI omits the traceback."""


class StorageUnavailableError(InputError):
    """The work directory is missing or unusable, so the same request can succeed later."""


class ChatServerError(InputError):
    """The prompted rewriter's server failed, through no fault of the text."""
