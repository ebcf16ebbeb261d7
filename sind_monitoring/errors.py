"""The errors that reach a user."""


class SindError(Exception):
    """A failure, told in one line: its `cause`, and the `remedy` if there is one.

    `details` is evidence, such as a daemon's last log lines, and is shown below that line.
    """

    def __init__(self, cause: str, remedy: str = "", *, details: str = "") -> None:
        super().__init__(f"{cause}; {remedy}" if remedy else cause)
        self.cause = cause
        self.remedy = remedy
        self.details = details


class InputError(SindError):
    """A file, flag or name that cannot be used. Nothing has been changed."""


class FolderGoneError(InputError):
    def __init__(self) -> None:
        super().__init__("the current folder has been deleted", "change to another one")


class NotReadyError(SindError):
    """A readiness check that does not pass yet and is worth trying again."""
