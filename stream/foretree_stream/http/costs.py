"""What a call costs beyond an ordinary one, counted in ordinary calls."""

from foretree.answering.requests import Request

ITEMS_PER_CALL = 100
BYTES_PER_CALL = 4_096


def extra_cost(request: Request) -> int:
    """The work grows with the items that a request names and asks for."""
    named = len(request.items or ()) + len(request.exclude) + len(request.only or ())
    return (named + request.k) // ITEMS_PER_CALL


def extra_cost_of_body(body: bytes) -> int:
    """Decoding takes time even if the request then proves to be wrong."""
    return len(body) // BYTES_PER_CALL
