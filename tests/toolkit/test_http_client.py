import time
from contextlib import ExitStack, suppress

import pytest

from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.http import HttpClient
from tests.support.loopback import Loopback

TOKEN = {"Authorization": "Bearer secret"}


@pytest.fixture
def serve():
    """A server that gives these replies in turn; a function is called with the request."""
    with ExitStack() as stack:

        def start(*replies):
            waiting = list(replies)

            def respond(request):
                reply = waiting.pop(0)
                return reply(request) if callable(reply) else reply

            return stack.enter_context(Loopback(respond))

        yield start


def refusal_of(client, method="GET", **options):
    with pytest.raises(Refusal) as caught:
        client.request(method, "/", **options)
    return caught.value


def test_a_redirect_keeps_method_and_body_on_one_connection(serve):
    server = serve((301, None, {"Location": "/moved"}), (201, {"made": True}))
    assert HttpClient(server.url, TOKEN).request("POST", "/", json={"a": 1}).json() == {"made": True}
    first, second = server.requests
    assert (second.method, second.path, second.json(), second.headers["Authorization"]) == (
        "POST",
        "/moved",
        {"a": 1},
        "Bearer secret",
    )
    assert first.handler is second.handler


def test_a_token_and_a_write_never_go_to_another_origin(serve):
    other = serve((200, None), (200, None))
    client = HttpClient(serve(*[(307, None, {"Location": other.url})] * 2).url, TOKEN)
    client.request("GET", "/")
    client.request("GET", other.url + "/next-page")
    assert refusal_of(client, "POST", json={}).code == "BAD_REDIRECT"
    assert [request.headers["Authorization"] for request in other.requests] == [None, None]


def test_redirects_are_limited(serve):
    assert refusal_of(HttpClient(serve(*[(302, None, {"Location": "/"})] * 6).url)).code == "BAD_REDIRECT"


def test_a_wait_is_served_if_it_fits_and_reported_if_not(serve):
    client = HttpClient(
        serve((429, None, {"Retry-After": 0}), (200, None), (429, None, {"Retry-After": 59})).url
    )
    assert client.request("POST", "/").status == 200
    assert client.request("GET", "/").retry_after() == 59


def test_a_read_is_sent_again_and_a_write_only_if_repeatable(serve):
    server = serve(None, (200, None), None, (503, None, {"Retry-After": 0}), None, (200, None))
    client = HttpClient(server.url)
    assert client.request("GET", "/").status == 200
    assert "may have been made" in refusal_of(client, "POST").message
    assert client.request("POST", "/").status == 503
    assert client.request("POST", "/", repeatable=True).status == 200


def test_a_dripping_server_meets_the_deadline(serve):
    def drip(request):
        with suppress(OSError):
            for byte in b"HTTP/1.1 200 OK\r\n\r\n" + b"x" * 500:
                request.handler.wfile.write(bytes([byte]))
                time.sleep(0.005)

    assert refusal_of(HttpClient(serve(drip).url, seconds=0.3)).code == "TIMED_OUT"


def test_a_large_answer_a_closed_port_and_a_bad_address_are_refused(serve):
    assert refusal_of(HttpClient(serve((200, b"x" * 101)).url, max_bytes=100)).code == "ANSWER_TOO_LARGE"
    with Loopback(None) as gone:
        pass
    assert refusal_of(HttpClient(gone.url)).code == "UNREACHABLE"
    with pytest.raises(Refusal, match="not an http"):
        HttpClient("file:///etc/passwd")


def test_a_proxy_is_used_with_its_own_credentials(serve, monkeypatch):
    proxy = serve((200, None), (403, None))
    for variable in ("http_proxy", "https_proxy"):
        monkeypatch.setenv(variable, proxy.url.replace("//", "//me:pw@"))
    assert HttpClient("http://service.invalid").request("GET", "/a").status == 200
    assert "through the proxy" in refusal_of(HttpClient("https://service.invalid", TOKEN)).message
    plain, tunnel = proxy.requests
    assert (plain.handler.path, plain.headers["Proxy-Authorization"]) == (
        "http://service.invalid/a",
        "Basic bWU6cHc=",
    )
    assert (tunnel.method, tunnel.headers["Authorization"]) == ("CONNECT", None)
