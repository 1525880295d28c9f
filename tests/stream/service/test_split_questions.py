"""A question from another process may hold any numbers."""

from contextlib import suppress

import msgpack
import msgspec
import pytest

from foretree import Model
from foretree.answering.item_stats import AskCounts
from foretree.answering.popular import AskTopItems
from foretree.answering.scope import Scope
from foretree.answering.shelves.co_purchases import AskCoPurchases
from foretree.answering.shelves.co_views import AskPageCounts
from foretree.answering.shelves.repeats import AskRepeats
from foretree_stream.service.split.questions import AnyQuestion, encode

QUESTIONS = [
    AskCounts(["a"], 1, 0),
    AskTopItems(5, Scope(), 0),
    AskCoPurchases({"a": 2}, 1, 0),
    AskPageCounts(["b"], ["a"], [0.5], 1, 1, 0),
    AskRepeats(["a"], 1),
]


@pytest.mark.parametrize("question", QUESTIONS, ids=lambda each: type(each).__name__)
def test_no_number_in_a_question_makes_its_reply_large(question):
    shards = Model().fit([["a", "b"], ["a", "c"]]).own_shards
    fields = msgpack.unpackb(encode(question))
    for name in (name for name, value in fields.items() if type(value) is int):
        for number in -1, 0, 2**20:
            with suppress(msgspec.ValidationError):
                changed = msgspec.convert(fields | {name: number}, AnyQuestion)
                assert len(encode(shards.gather(changed))) < 1_000, name
