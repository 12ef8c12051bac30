"""The one exception for whatever a user can get wrong."""


class IspError(Exception):
    """Bad input. The message is one line: the place, the cause and the way out."""
