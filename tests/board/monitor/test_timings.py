import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from board_mcp.board.monitor import rollups
from tests.board.monitor.events import batch, span, transaction


def routes(caller, **filters):
    return {row["route"]: row["count"] for row in caller("monitor_endpoints", **filters).get("endpoints", ())}


def test_percentiles_are_near_the_true_ones_in_any_period(owner, shop):
    chance = random.Random(1)
    sent = [(chance.lognormvariate(4, 1), chance.choice([0, 2, 9, 40, 140]) * 3600) for _ in range(300)]
    spans = [span(ms=ms, ago=ago, status="error" if ms > 200 else "ok") for ms, ago in sent]
    shop.send(batch(*spans[:150]))
    shop.send(batch(*spans[150:]))
    for period, hours in (("15m", 1), ("3h", 3), ("24h", 24), ("7d", 168), ("90d", 168)):
        durations = sorted(ms for ms, ago in sent if ago < hours * 3600)
        answer = owner("monitor_performance", period=period)
        assert answer["count"] == len(durations) == sum(point["count"] for point in answer["series"])
        assert answer["failureRate"] == pytest.approx(
            sum(ms > 200 for ms in durations) / len(durations), 0.01
        )
        for percent in (50, 95, 99):
            true = durations[math.ceil(len(durations) * percent / 100) - 1]
            assert answer[f"p{percent}"] == pytest.approx(true, 0.03)
    assert owner("monitor_overview")["requests"]["before"] == sum(ago == 40 * 3600 for _, ago in sent)


@given(st.integers(0, 10_000), st.integers(0, 5000))
def test_a_period_is_covered_by_whole_rows_each_minute_once(start, length):
    stretches = list(rollups.cover(start, start + length, rollups.GRAINS))
    assert [minute for _, first, end in stretches for minute in range(first, end)] == [
        *range(start, start + length)
    ]
    assert all(first % grain == end % grain == 0 for grain, first, end in stretches)


def test_all_three_shapes_are_read_and_routes_have_no_ids(owner, shop):
    def raw(path, **more):
        return span("GET", attributes={"http.request.method": "GET", "url.path": path, **more})

    lone = {"is_segment": True, "op": "ui.interaction.click", "start_timestamp": 1, "timestamp": 2}
    missing = {**raw("/users/7", **{"http.response.status_code": 404}), "status": "error"}
    shop.send(
        batch(raw("/users/12"), raw("/users/0b9c2c6e-6f0a-4d5e-9d55-0c8b1f6a7e21"), missing), ("span", lone)
    )
    shop.send(
        transaction("GET /users/99?token=x", transaction_info={"source": "url"}),
        transaction("send_mail", 900, release="2", contexts={"trace": {"status": "internal_error"}}),
    )
    assert routes(owner) == {"send_mail": 1, "GET /users/:id": 4} and routes(owner, release="2") == {
        "send_mail": 1
    }
    assert [row["failureRate"] for row in owner("monitor_endpoints", order="count")["endpoints"]] == [0, 1]
    assert owner("monitor_performance", route="SEND_MAIL")["p50"] == 900


def test_the_slowest_samples_have_their_spans_whichever_envelope_they_came_in(owner, shop):
    shop.send(batch(span("early", 500, segment="slow", attributes={"sentry.op": "db"})))
    shop.send(
        batch(
            *(span(ms=ms) for ms in range(10, 60)),
            span(ms=900, span_id="slow"),
            span("with", 9, segment="slow"),
        )
    )
    shop.send(batch(span("late", 1, segment="slow"), span(ms=800)))
    samples = owner("monitor_transactions")["transactions"]
    assert [sample["ms"] for sample in samples][:3] == [900, 800, 59]
    assert [(part["name"], part["ms"]) for part in samples[0]["spans"]] == [
        ("early", 500),
        ("with", 9),
        ("late", 1),
    ]
    assert samples[0]["spans"][0]["op"] == "db" and owner("monitor_overview")["requests"]["count"] == 52


def test_web_vitals_of_both_sdk_generations_reach_their_page(owner, shop):
    def load(uid):
        facts = {"sentry.op": "pageload", "url.path": "/cart/7", "browser.web_vital.ttfb.value": 90}
        return span("Pageload", span_id=uid, attributes=facts)

    def later(uid, metric, value):
        facts = {"sentry.pageload.span_id": uid, f"browser.web_vital.{metric}.value": value}
        return span("vital", 0, segment=uid, attributes=facts)

    shop.send(batch(load("a"), later("b", "cls", 0)))
    shop.send(batch(later("a", "lcp", 4200)))
    shop.send(batch(load("b")))
    shop.send(*(transaction("/", measurements={"lcp": {"value": ms}}) for ms in (1000, 2000, 3000, 9000)))
    shop.send(("span", {"data": {"transaction": "/"}, "measurements": {"inp": {"value": 80}}}))
    home, cart = owner("monitor_web_vitals")["pages"]
    assert home["lcp"] == {"p75": pytest.approx(3000, 0.03), "count": 4, "rating": "needs-improvement"}
    assert home["inp"]["p75"] == 80
    assert cart == {
        "page": "/cart/:id",
        "lcp": {"p75": 4200, "count": 1, "rating": "poor"},
        "cls": {"p75": 0, "count": 1, "rating": "good"},
        "ttfb": {"p75": 90, "count": 2, "rating": "good"},
    }


def test_a_flood_of_names_is_counted_in_a_bounded_number_of_rows(agent, app, monkeypatch, wait):
    monkeypatch.setitem(rollups.METRICS, "route", 5)
    app.send(batch(*(span(f"r{n}", ago=-60, attributes={"sentry.release": str(n)}) for n in range(200))))
    found = routes(agent)
    assert len(found) == 6 and sum(found.values()) == agent("monitor_overview")["requests"]["count"] == 200
    assert len(agent("monitor_overview", verbosity="detailed")["releases"]) <= 30


def test_an_outgoing_call_is_no_endpoint(app, agent):
    app.send(batch(span("GET api.example.com", attributes={"sentry.op": "http.client"}), span("GET /orders")))
    app.send(transaction("SELECT 1", contexts={"trace": {"op": "db"}}))
    assert len(agent("monitor_endpoints")["endpoints"]) == 1
