"""File formats as bytes and messages, with no knowledge of the IR."""


class FormatError(Exception):
    """A file is not what it should be. The message names the file and the cause."""

    def __init__(self, code: str, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.code, self.hint = code, hint
