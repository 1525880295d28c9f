"""How a call to a service can fail, whichever way it travels."""

from foretree.errors import ForetreeError
from foretree_stream.protocol.wire import Problem


class ReplyTimeout(ForetreeError, TimeoutError):
    """No service answered in time."""


class RequestFailed(ForetreeError):
    """The service answered with an error, of the kind in `code`."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(f"the service refused the request: {problem.message}")
        self.code = problem.code


class ServiceUnavailable(ForetreeError):
    """The service cannot be reached at its URL, or cannot do its work at the moment."""
