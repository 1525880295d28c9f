"""What a call costs beyond an ordinary one, counted in ordinary calls."""

from collections.abc import Sequence

from foretree.answering.requests import Request

ITEMS_PER_CALL = 100
VALUES_PER_CALL = 500
BYTES_PER_CALL = 4_096


def extra_cost(request: Request) -> int:
    """The work grows with the items that a request names or asks for, and with its conditions."""
    items = len(request.items or ()) + len(request.exclude) + len(request.only or ()) + request.k
    if request.is_prediction():
        return items // ITEMS_PER_CALL
    items += len(request.pin) + len(request.candidates or ())
    # A condition may take a pass over the whole catalogue.
    filters = [request.where or {}, *(rule.where for rule in request.boost)]
    tests = (test for where in filters for test in where.values())
    conditions = sum(len(test) if isinstance(test, dict) else 1 for test in tests)
    return items // ITEMS_PER_CALL + conditions + (request.distinct is not None) + request.history


def extra_cost_of_fields(request: Request, fields: Sequence[str]) -> int:
    return len(fields) * len(request.candidates or range(request.k)) // VALUES_PER_CALL


def extra_cost_of_body(body: bytes) -> int:
    """Decoding takes time even if the request then proves to be wrong."""
    return len(body) // BYTES_PER_CALL
