import copy
import gzip
import json
import random
import zlib

import brotli
import pytest

from board_mcp.server.ingest import brotli as system_brotli
from board_mcp.server.ingest.envelope import read_envelope
from board_mcp.server.ingest.errors import MOST_EVENT_BYTES
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.secrets import without_secrets
from tests.board.monitor.events import batch, envelope, error, frame, span, transaction
from tests.support.needs import require


def read(item):
    return read_envelope(envelope(item)).events[0]


def groups(*items):
    return len({read(item).fingerprint for item in items})


def message(text, **fields):
    return "event", {"message": text, **fields}


def test_one_cause_is_one_error():
    library = frame("dispatch", in_app=False)
    assert (
        groups(
            error(frames=[frame("a", 1), frame("b", 2)]),
            error(value="other", frames=[library, frame("a", 70), frame("b", 91), frame("b", 91)]),
            error(frames=[frame("a", file="/srv/releases/88/shop/orders.py"), frame("b")]),
        )
        == 1
    )
    bundles = ("/assets/index-B7x_k2Qa.js", "https://cdn.example/assets/index-Dq9ZrT1c.js?v=2")
    assert groups(*(error(frames=[frame("pay", file=file)]) for file in bundles)) == 1
    assert (
        groups(message("Order 12 of a@example.com took 1.5 s"), message("Order 9 of b@example.org took 30 s"))
        == 1
    )
    assert groups(*(("event", {"logentry": {"message": "No %s", "formatted": f"No {x}"}}) for x in "ab")) == 1
    assert groups(error(fingerprint=["x"]), error("Other", fingerprint=["x"])) == 1
    assert groups(error(), error(fingerprint=["{{ default }}"])) == 1


def test_different_causes_are_different_errors():
    nameless = [frame("?", file="/app/server.js")]
    different = [
        *(
            error(),
            error("TypeError"),
            error(frames=[frame("refund")]),
            error(fingerprint=["{{default}}", "eu"]),
        ),
        *(error(frames=[frame("a", file=file)]) for file in ("user.service.js", "user.controller.js")),
        *(error("Error", text, nameless) for text in ("no cart", "no stock")),
        *(error(None, text) for text in ("disk is full", "queue is long")),
    ]
    assert groups(*different) == len(different)


def test_a_log_line_gets_its_parameters():
    entry = {"message": "No user %s, token=%s", "params": ["ana", "abc"]}
    assert read(("event", {"logentry": entry})).title == "No user ana, token=[scrubbed]"


def test_the_raised_exception_names_the_error():
    causes = [{"type": "OSError", "value": "cause"}, {"type": "PaymentError", "value": "raised\nmore"}]
    assert read(error(exception={"values": causes})).title == "PaymentError: raised"


SECRETS = r"""
password=S3CRET ¦ DB_PASSWORD: S3CRET ¦ {'api_key': 'a S3CRET'} ¦ {"accessToken":"a\"S3CRET"}
"{\"secret\":\"S3CRET\"}"
postgres://app:S3CRET@db/x ¦ redis://:p@S3CRET@cache ¦ Authorization: Bearer S3CRET ¦ sent bearer abc.S3CRET.def
/cb?code=S3CRET&a=1 ¦ /x?a=1&sig=S3CRET ¦ Cookie: a=1; b=S3CRET ¦ ghp_S3CRET0123456789abcdef
sk_live_S3CRET0123456789
eyJhbGciOiJIUzI1.eyJS3CRET.abc ¦ AKIAS3CRET0123456789 ¦ -----BEGIN RSA PRIVATE KEY----- S3CRET ¦ PASSWORD 'a S3CRET'
mysql -u root -pS3CRET ¦ curl -u me:S3CRET x ¦ run --password S3CRET ¦ run --api-key S3CRET ¦ Login(pwd=b'S3CRET')
"""


def test_secrets_are_scrubbed_from_any_text_and_the_rest_is_left():
    lines = [line.strip() for row in SECRETS.strip().splitlines() for line in row.split("¦")]
    assert [line for line in lines if "S3CRET" in without_secrets(line)] == []
    assert without_secrets("paid with 4111 1111 1111 1111.") == "paid with [scrubbed]."
    for text in (
        "KeyError: 'password'",
        "author: Ana, passed=3",
        "http://h:8080/a?b=c",
        "id 4111111111111112",
    ):
        assert without_secrets(text) == text


def test_no_part_of_an_event_stores_a_secret(agent, app, state):
    locals_ = {
        "password": "'S3CRET'",
        "config": {"dbPass": "S3CRET", "url": "mysql://a:S3CRET@h"},
        "count": "3",
    }
    request = {
        "url": "https://shop.example/pay?token=S3CRET",
        "query_string": "code=S3CRET&page=2",
        "headers": [["X-Api-Key", "S3CRET"]],
        "cookies": {"a": "S3CRET"},
        "data": {"fields": [{"name": "password", "value": "S3CRET"}, ["token", "S3CRET"]]},
    }
    crumbs = [{"message": "auth=S3CRET", "data": {"http.query": "api_key=S3CRET"}}]
    frames = [frame("login", vars=locals_, context_line='token = load(secret="S3CRET")')]
    elsewhere = {name: {"session": "S3CRET"} for name in ("tags", "extra", "user", "contexts")}
    app.send(
        error(
            value="x" * 1990 + " a://b:S3CRET@c",
            frames=frames,
            request=request,
            breadcrumbs=crumbs,
            **elsewhere,
        )
    )
    app.send(batch(span("GET /?secret=S3CRET", span_id="a"), span("SET password = 'S3CRET'", segment="a")))
    (stored,) = agent("monitor_get_error", error="1", verbosity="detailed")["latest"]["exceptions"][0][
        "frames"
    ]
    assert stored["vars"]["count"] == "3" and stored["code"] == "token = load(secret=[scrubbed])"
    assert not any(b"S3C" in file.read_bytes() for file in state.glob("boards.db*"))


def test_a_huge_event_is_cut_to_size_and_says_what_went():
    big = {f"v{n}": "𝄞" * 600 for n in range(12)}
    frames = [frame("𝄞" * 200 + str(n), file="𝄞" * 300, context_line="𝄞" * 300) for n in range(60)]
    stack = {"type": "E", "value": "𝄞" * 3000, "stacktrace": {"frames": frames}}
    event = read(error(exception={"values": [stack] * 6}, extra=big, tags=big))
    assert len(event.data.encode()) <= MOST_EVENT_BYTES and {"extra", "frames"} < set(
        json.loads(event.data)["cut"]
    )


def test_items_are_framed_by_length_or_by_line():
    payload = json.dumps(error()[1], indent=1).encode()
    body = b'{}\n{"type":"attachment","length":4}\n\n\xff\n{\n{"type":"event","length":%d}\n%s\n' % (
        len(payload),
        payload,
    )
    assert len(read_envelope(body + envelope(("session", {}), error())[3:] + b"\n\n").events) == 2


def test_each_encoding_is_undone_and_capped_after_inflating(agent, app):
    require(system_brotli._decoder(), "libbrotlidec")
    packers = {
        "gzip": gzip.compress,
        "deflate": zlib.compress,
        "br": lambda body: brotli.compress(body, quality=1),
    }
    for encoding, pack in packers.items():
        assert (
            app.post(pack(envelope(error(extra={"a": "x" * 200_000}))), Content_Encoding=encoding)[0] == 200
        )
        assert app.post(pack(bytes(10_000_001)), Content_Encoding=encoding)[0] == 413
        assert app.post(pack(envelope(error()))[:-9], Content_Encoding=encoding)[0] == 400
    assert app.post(b"x", Content_Encoding="zstd")[0] == 415
    bare = gzip.compress(json.dumps(error()[1]).encode())
    assert app.post(bare, app.path.replace("envelope", "store"), Content_Encoding="gzip")[0] == 200
    overview = agent("monitor_overview")
    assert overview["errors"]["count"] == 4
    assert {row["reason"]: row["count"] for row in overview["refused"]} == {
        "too_large": 3,
        "malformed": 3,
        "encoding": 1,
    }


def test_without_a_brotli_decoder_the_refusal_is_shown_with_its_fix(agent, app, monkeypatch):
    monkeypatch.setattr(system_brotli, "_decoder", lambda: None)
    assert app.post(brotli.compress(envelope(error())), Content_Encoding="br")[0] == 415
    assert "transport_compression_algo" in agent("monitor_overview")["refused"][0]["fix"]


def test_any_page_may_report_and_read_the_answer(app):
    for method, path, status in (
        ("OPTIONS", None, 200),
        ("POST", None, 200),
        ("POST", "/api/1/envelope/", 401),
    ):
        got, headers, _ = app.post(envelope(error()), path, method, Origin="https://shop.example")
        assert (got, headers["Access-Control-Allow-Origin"]) == (status, "*")
        assert "X-Sentry-Rate-Limits" in headers["Access-Control-Expose-Headers"]


ODD = [
    None,
    True,
    -1,
    1e308,
    10**400,
    "",
    "\x00\ud800",
    "x" * 3000,
    "9999-12-31T23:59:59-23:59",
    [],
    [[]],
    [None],
    {},
]
ODD += [{"values": 1}, {"value": []}, [["a", "b"]], {"\x00": {"\ud800": 1}}, 1e12, "(other)"]


def samples():
    crumbs = [{"timestamp": 1, "message": "m", "data": {"a": 1}}]
    request = {"url": "/", "method": "GET", "headers": {"a": "b"}, "query_string": "a=1", "data": {"a": [1]}}
    common = {"release": "1", "environment": "e", "level": "error", "request": request, "tags": {"a": "b"}}
    vital = {
        "browser.web_vital.lcp.value": 1,
        "sentry.pageload.span_id": "a",
        "sentry.op": "pageload",
        "mcp.a": 1,
    }
    child = {"op": "db", "description": "d", "start_timestamp": 1, "timestamp": 2}
    trace = {
        "trace": {"status": "ok", "span_id": "b", "data": {"http.response.status_code": 200}},
        "response": {},
    }
    measured = {"measurements": {"inp": {"value": 1}}}
    return [
        error(
            frames=[frame("f", vars={"a": 1}, context_line="x")],
            breadcrumbs=crumbs,
            fingerprint=["a"],
            **common,
        ),
        message("m", logentry={"message": "m"}, threads={"values": [{"current": True, "stacktrace": {}}]}),
        batch(
            span("GET", span_id="a", attributes={**vital, "url.path": "/"}),
            span(segment="a", attributes=vital),
        ),
        transaction(spans=[child], contexts=trace, transaction_info={"source": "url"}, **measured, **common),
        ("span", {"data": {"transaction": "/"}, **measured}),
    ]


def places(holder):
    for key in holder if isinstance(holder, dict) else range(len(holder)):
        yield holder, key
        if isinstance(holder[key], (dict, list)):
            yield from places(holder[key])


def mangled(chance):
    kind, payload = copy.deepcopy(chance.choice(samples()))
    for holder, key in chance.sample(list(places(payload)), chance.randint(1, 3)):
        holder[key] = chance.choice(ODD)
    return envelope((kind, payload), sent_at=chance.choice(ODD) if chance.random() < 0.2 else None)


def test_fuzzed_bytes_are_read_or_refused():
    chance, outcomes = random.Random(7), set()
    for _ in range(4000):
        body = bytearray(mangled(chance))
        for _ in range(chance.randint(0, 2)):
            at = chance.randrange(len(body) + 1)
            insertion = chance.choice(
                [b"\n", b"", b"\xff", b"[" * 5000, b'{"type":"event","length":-9}\n', b"1e999"]
            )
            body[at : at + chance.choice([0, 1, 50])] = insertion
        try:
            read_envelope(bytes(body))
            outcomes.add("read")
        except Refusal as refusal:
            outcomes.add(refusal.code)
    assert outcomes == {"read", "INVALID_ENVELOPE"}


def test_fuzzed_fields_are_stored_and_every_report_still_answers(owner, shop):
    chance = random.Random(8)
    owner("monitor_create_alert", name="New", kind="new_error", action="card")
    assert {shop.post(mangled(chance))[0] for _ in range(150)} == {200}
    for tool in ("overview", "performance", "endpoints", "transactions", "web_vitals", "error_platforms"):
        assert owner(f"monitor_{tool}", period="90d")["from"]
    for row in owner("monitor_list_errors", limit=100)["errors"]:
        assert owner("monitor_create_card_from_error", error=row["error"])["key"]


@pytest.mark.parametrize(
    "body", [b"", b"[]", b'{}\n{"type":"event","length":99}\n{}', b'{}\n{"type":"event"}\n7']
)
def test_what_is_no_envelope_is_refused(body):
    with pytest.raises(Refusal, match="not what a Sentry SDK sends"):
        read_envelope(body)
