"""Ranking as a pure rule. Vectors are seeded noise, since these properties hold for any model."""

from zlib import crc32

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents_app.routing.index.documents import document_of
from agents_app.routing.index.passages import Passage, entry_of
from agents_app.routing.index.scoring import Index
from skills_app.core.definition.fields import parse_definition
from skills_app.core.values.words import phrase, shared_words

SHOP = [
    {"name": "queryOrderStatus", "description": "Where a parcel is."},
    {"name": "refund", "description": "Give money back.", "tags": ["billing"]},
    {"name": "stock", "description": "查询商品在各仓库的库存数量", "title": "存货"},
    {"name": "weather", "description": "查询城市天气预报"},
    {
        "name": "report",
        "description": "Analyse sales.",
        "parameters": {"type": "object", "properties": {"period": {"type": "string", "enum": ["quarterly"]}}},
    },
    {"name": "escalate", "description": "Hand over.", "examples": ["I demand a human being"]},
]


def entries(definitions):
    return [entry_of(document_of(parse_definition(definition))) for definition in definitions]


def scores(index, message):
    return index.score(message, np.arange(len(index.entries)))


@pytest.mark.parametrize(
    ("message", "skill"),
    [
        ("status of my orders?", "queryOrderStatus"),
        ("ＲＥＦＵＮＤＳ please", "refund"),
        ("a billing question", "refund"),
        ("深圳仓还有多少库存", "stock"),
        ("存货", "stock"),
        ("明天iPhone发布会天气怎样", "weather"),
        ("some analysis", "report"),
        ("the quarterly one", "report"),
        ("get me a human", "escalate"),
    ],
)
def test_words_find_a_skill_by_any_part_of_it(message, skill):
    final = scores(Index(entries(SHOP)), Passage(message)).final
    assert SHOP[final.argmax()]["name"] == skill
    assert final.max() > 0


@pytest.mark.parametrize("message", ["", "zzz qqq", "can you please", "？！"])
def test_nonsense_matches_nothing(message):
    assert not scores(Index(entries(SHOP)), Passage(message)).final.any()


def test_skills_without_any_word_can_be_indexed():
    index = Index(entries([{"name": "_", "description": "…", "examples": ["!"]}]))
    assert scores(index, Passage("hello")).final.tolist() == [0]
    assert index.neighbours == []


def test_a_bound_argument_is_not_searched():
    parameters = {"type": "object", "properties": {"tenant": {"type": "string"}}}
    bound = {"name": "a", "description": "b", "parameters": parameters, "bind": {"tenant": "user"}}
    assert "tenant" not in document_of(parse_definition(bound)).whole


def test_shared_words_are_the_users_own():
    assert shared_words("Any parcels for me?", "Where a parcel is.") == ["parcels"]
    assert shared_words("查去北京的火车票和机票", "预订火车票或机票，查询余票") == ["火车票", "机票"]


def test_the_closest_pair_comes_first():
    index = Index(entries([*SHOP, {"name": "orderStatus", "description": "Where the parcel is now."}]))
    assert index.neighbours[0][1:] == (0, len(SHOP))


@pytest.mark.parametrize(
    ("keyword", "message", "held"),
    [
        ("refund", "Two REFUNDS, please", True),
        ("art", "start again", False),
        ("退款", "我要退款！", True),
        ("退款", "退这款", False),
        ("gift card", "my gift-cards", True),
        ("VIP", "我是ｖｉｐ客户", True),
    ],
)
def test_a_keyword_is_held_only_as_whole_words(keyword, message, held):
    assert (phrase(keyword) in phrase(message)) is held


def embedded(passage):
    vector = np.random.default_rng(crc32(passage.text.encode())).normal(size=16).astype(np.float32)
    passage.vector = vector / np.linalg.norm(vector)
    return passage


TEXTS = st.lists(st.sampled_from(["order", "refund", "stock", "rain", "库存", "天气", "card"]), min_size=1).map(
    " ".join
)


@given(st.lists(st.tuples(TEXTS, st.lists(TEXTS, max_size=4)), min_size=1, max_size=12), TEXTS)
def test_a_skill_without_examples_drops_one_place_at_most(skills, message):
    indexed = entries(
        {"name": f"s{row}", "description": description, "examples": examples}
        for row, (description, examples) in enumerate(skills)
    )
    for entry in indexed:
        for passage in (*entry.texts, *entry.examples):
            embedded(passage)
    scored = scores(Index(indexed, embedded(Passage("bare")).vector), embedded(Passage(message)))

    assert np.isfinite(scored.final).all()
    for row, entry in enumerate(indexed):
        if not entry.examples:
            assert (scored.final > scored.final[row] + 1e-4).sum() <= (scored.own > scored.own[row]).sum() + 1


def test_half_a_character_in_an_example_never_reaches_the_embedding_model():
    [entry] = entries([{"name": "s", "description": "d", "examples": ["refund \ud83d"]}])
    assert entry.examples[0].text.encode() == b"refund \\ud83d"
