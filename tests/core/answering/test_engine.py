import pytest

from foretree import InputError, Model
from foretree.answering.requests import Request


@pytest.fixture
def model():
    return Model(min_visitors=3).fit([["home", "shoes", "cart"]] * 9 + [["home", "faq"]] * 3)


def answers(model, *requests):
    return model.engine.answer(requests)


def items(reply):
    return [each.item for each in reply.predictions]


def test_each_request_of_a_batch_keeps_its_own_filters(model):
    requests = [
        Request(1, ["home"], k=1),
        Request(2, ["home"], k=1, exclude=["shoes", "cart"], exclude_seen=True),
        Request(3, ["home"], only=["cart"]),
        Request(4, ["home", "shoes"], k=1),
    ]
    found = [(items(reply), reply.source) for reply in answers(model, *requests)]
    expected = ["shoes"], ["faq"], ["cart"], ["cart"]
    assert found == [(each, "model") for each in expected]


@pytest.mark.parametrize("query", [[], ["never seen"]])
def test_a_query_with_no_evidence_gets_popular_items(model, query):
    (reply,) = answers(model, Request(1, query, k=2, exclude=["shoes"], exclude_seen=True))
    assert (items(reply), reply.source) == (["home", "cart"], "popular")


def test_an_unknown_item_alone_is_never_passed_off_as_the_models_answer(model):
    assert answers(model, Request(1, ["never seen"], k=1))[0].source == "popular"


def test_one_visitor_who_reloads_a_page_does_not_make_it_the_most_popular():
    model = Model(frozen=True).fit([["home"]] * 100 + [["rare"]] * 3)
    for _ in range(200):
        model.add(["rare"] * 10, visitor="bot")
    assert [each.item for each in model.popular()] == ["home", "rare"]


def test_an_empty_model_answers_none():
    (reply,) = answers(Model(), Request(1, ["home"]))
    assert (reply.predictions, reply.source) == ([], "none")


def test_one_visitors_trail_is_not_offered_as_a_fallback_either(model):
    for number in range(20):
        model.add(["invoice", "secret"], session=number, visitor="ann")
    (reply,) = answers(model, Request(1, ["invoice"]))
    assert reply.source == "popular"
    assert "home" in items(reply) and "secret" not in items(reply)


@pytest.mark.parametrize(
    ("sent", "asked"),
    [
        (None, ["home", "7"]),
        ([7], ["home", "7"]),
        (["cart"], ["home", "7", "cart"]),
        (["home", "7", "cart"], ["home", "7", "cart"]),
    ],
)
def test_a_request_that_names_a_visitor_doubles_nothing_that_the_topic_has(model, sent, asked):
    model.add(["home", 7], visitor="ann")
    assert answers(model, Request(1, sent, visitor="ann"))[0].query == asked


def test_a_reply_is_partial_while_a_shard_does_not_vote(model):
    assert not answers(model, Request(1, ["home"]))[0].partial
    model.store.set_active("0", False)
    (reply,) = answers(model, Request(1, ["home"]))
    assert reply.partial and "shoes" not in items(reply)


def test_a_stranger_learns_nothing_by_asking_about_a_rare_item(model):
    model.add(["users/ann", "faq"], visitor="ann")

    def ask(item, trusted):
        request = Request(1, [item], k=1, exclude_seen=True)
        (answer,) = model.engine.answer([request], trusted, onward=True)
        assert answer.query == [item]
        return answer.predictions, answer.source, answer.onward

    assert ask("users/ann", trusted=True)[0][0].item == "faq"
    assert ask("users/ann", trusted=False) == ask("users/nobody", trusted=False)


@pytest.mark.parametrize("whose", ["session", "visitor"])
def test_a_stranger_cannot_ask_about_anybodys_session(model, whose):
    with pytest.raises(InputError, match="needs the token"):
        model.engine.answer([Request(**{whose: "ann"})], trusted=False)


def test_an_evicted_item_gets_the_same_answer_before_and_after_a_save(tmp_path):
    model = Model(max_events=20).fit([["old", "older"]] + [["home", "shoes"]] * 10)
    model.save(tmp_path)
    (before,), (after,) = (
        answers(m, Request(1, ["old"], k=1)) for m in (model, Model.load(tmp_path))
    )
    assert before == after and before.source == "popular"
