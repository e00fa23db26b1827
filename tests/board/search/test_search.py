import json

import pytest

TITLES = [
    "Ação de migração",
    "Upgrade the C++ toolchain",
    "Rename foo-bar option",
    "数据库连接超时",
    "ログイン画面を直す",
    "Authentication fails",
    'It says "hello',
    "Launch 🚀",
    "Plan C",
    "100% coverage",
]


@pytest.mark.parametrize(
    ("query", "title"),
    [
        *((query, TITLES[0]) for query in ("ACAO", "migração", "migra", "de acao")),
        *(
            (query, TITLES[5])
            for query in ("autentication", "authenticaiton", "uthentication", "authenticatian fails")
        ),
        ("C++", TITLES[1]),
        ("foo-bar", TITLES[2]),
        ("连接", TITLES[3]),
        ("库", TITLES[3]),
        ("画面", TITLES[4]),
        ("ログイン", TITLES[4]),
        ('"', TITLES[6]),
        ('"hello', TITLES[6]),
        ("🚀", TITLES[7]),
        ("%", TITLES[9]),
        ("api-9", TITLES[8]),
        ("接连", None),
        ("foo OR launch", None),
        ("title:foo NEAR(*", None),
        ("_", None),
    ],
)
def test_search_forgives_and_takes_every_sign_as_text(agent, query, title):
    agent("create_cards_bulk", cards=[{"title": title} for title in TITLES])
    found = agent("search_cards", q=query)
    assert [card["title"] for card in found["cards"]] == ([title] if title else [])
    assert found["total"] == bool(title)


def test_titles_rank_above_descriptions_above_comments(agent):
    whole, prefix, described, commented = (
        agent.add("Cache bug"),
        agent.add("Cached pages"),
        agent.add(description="the cache"),
        agent.add(),
    )
    agent("add_comment", card=commented, text="maybe the cache")
    assert agent.keys(q="cache") == [whole, prefix, described, commented]


def test_words_may_be_spread_over_title_description_and_comments(agent):
    key = agent.add("Alpha", description="beta")
    agent("add_comment", card=key, text="gamma")
    agent("add_comment", card=key, text="delta 数据")
    agent("update_card", card=key, title="Omega")
    assert agent.keys(q="omega beta gamma delta 数据") == [key]
    assert agent.keys(q="alpha") == []


def test_a_word_that_exists_is_not_taken_for_a_typo(agent):
    agent.add("form"), agent.add("from somewhere")
    assert agent.keys(q="form somewhere") == []


def test_filters(agent):
    epic = agent.add(type="epic")
    bug = agent.add("Shared word", type="bug", priority="high", labels=["ui"], parent=epic, assignee="me")
    waiting = agent.add("Shared word", dependsOn=[bug])
    stuck, later = agent.add(), agent.add(column="backlog")
    agent("update_card", card=stuck, blocked="No access")
    for filters in (
        {"type": "bug"},
        {"priority": "high"},
        {"label": "UI"},
        {"mine": True},
        {"assignee": "me"},
        {"epic": epic},
        {"ready": True},
    ):
        assert agent.keys(**filters) == agent.keys(q="shared", **filters) == [bug]
        assert agent("search_cards", **filters)["total"] == 1
    assert agent.keys(blocked=True) == [waiting, stuck]
    assert agent.keys(column="backlog") == [later]
    assert agent.keys(assignee="none", ready=False) == [epic, waiting, stuck, later]
    assert agent.refused("LABEL_NOT_FOUND", "search_cards", label="iu")["candidates"] == ["ui"]


@pytest.mark.parametrize("q", ["", "card"])
@pytest.mark.parametrize("order", ["relevance", "priority", "position", "updated", "newest", "oldest", "due"])
def test_cursors_walk_every_order_without_gap_or_repeat(agent, order, q):
    priorities = ["low", "high", "medium"]
    cards = [
        {
            "title": "card" if n % 2 else "other",
            "description": "card",
            "priority": priorities[n % 3],
            "due": f"2027-01-0{n % 4}" if n % 4 else "",
        }
        for n in range(23)
    ]
    agent("create_cards_bulk", cards=cards)
    walked, page = [], {"nextCursor": ""}
    while "nextCursor" in page:
        page = agent("search_cards", q=q, orderBy=order, limit=5, cursor=page["nextCursor"])
        walked += [card["key"] for card in page["cards"]]
        assert page["total"] == 23
    assert walked == agent.keys(q=q, orderBy=order) and len(set(walked)) == 23


def test_a_page_of_long_rows_ends_early_and_its_cursor_goes_on_from_there(agent):
    agent("create_cards_bulk", cards=[{"title": "語" * 500}] * 20)
    first = agent("search_cards")
    assert len(json.dumps(first, ensure_ascii=False).encode()) < 10_000 and "cut" not in first
    second = agent("search_cards", cursor=first["nextCursor"])
    assert second["cards"][0]["key"] == f"API-{len(first['cards']) + 1}"


@pytest.mark.parametrize("cursor", ["nonsense", "é", "W10", "NQ", "WyJwcmlvcml0eSIsMV0"])
def test_a_foreign_cursor_is_refused(agent, cursor):
    assert agent.refused("INVALID_ARGUMENT", "search_cards", cursor=cursor)["field"] == "cursor"


def test_one_board_never_finds_anothers_cards(agent):
    agent.add("Secret plan")
    agent("create_board", name="other")
    assert agent("call_read", tool="search_cards", arguments={"q": "secret"}, board="other")["total"] == 0
