"""Unmodified SDKs, each in a process of its own."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.needs import require

PYTHON_APP = """
import json, sys, time
from wsgiref.util import setup_testing_defaults
import sentry_sdk
from sentry_sdk.integrations.wsgi import SentryWsgiMiddleware

sentry_sdk.init(sys.argv[1], release="1.2", environment="staging", traces_sample_rate=1, **json.loads(sys.argv[2]))

def charge(order):
    password = "hunter" + str(2)
    return {}[order]

def shop(environ, start_response):
    with sentry_sdk.start_span(name="SELECT orders"):
        time.sleep(0.02)
    if "pay" in environ["PATH_INFO"]:
        charge(environ["PATH_INFO"])
    start_response("200 OK", [])
    return [b""]

for path in ("/orders/1", "/orders/2", "/pay/3", "/pay/4"):
    environ = {"PATH_INFO": path}
    setup_testing_defaults(environ)
    try:
        SentryWsgiMiddleware(shop)(environ, lambda *status: None).close()
    except (KeyError, AttributeError):
        pass
sentry_sdk.capture_message("Queue has 12 jobs")
sentry_sdk.flush(30)
"""
NODE_APP = """
const Sentry = require("@sentry/node");
Sentry.init({dsn: process.argv[2], release: "2.0", tracesSampleRate: 1, ...JSON.parse(process.argv[3])});
function charge(cart) { return cart.total; }
(async () => {
  await Sentry.startSpan({name: "GET /cart", op: "http.server"}, () =>
    Sentry.startSpan({name: "SELECT carts", op: "db"}, () => new Promise((done) => setTimeout(done, 20))));
  const extra = {apiKey: "hunter" + 2};
  try { charge(); } catch (error) { Sentry.captureException(error, {extra}); }
  extra.padding = "x".repeat(50000);  // so that the next is gzipped
  try { charge(); } catch (error) { Sentry.captureException(error, {extra}); }
  Sentry.captureMessage("Queue has 12 jobs");
  await Sentry.close(30000);
})();
"""


def titles(agent):
    return {row["title"]: (row["count"], row["platform"]) for row in agent("monitor_list_errors")["errors"]}


@pytest.mark.parametrize(
    "options", [{}, {"_experiments": {"transport_compression_algo": "gzip"}}], ids=["br", "gzip"]
)
def test_pythons_sdk(agent, app, tmp_path, state, options):
    (tmp_path / "shop.py").write_text(PYTHON_APP)
    subprocess.run([sys.executable, "shop.py", app.dsn, json.dumps(options)], cwd=tmp_path, check=True)
    assert titles(agent) == {"KeyError: '/pay/4'": (2, "python"), "Queue has 12 jobs": (1, "python")}
    innermost = agent("monitor_get_error", error="E-1", verbosity="detailed")["latest"]["exceptions"][0][
        "frames"
    ][0]
    assert innermost["code"] == "return {}[order]" and innermost["vars"]["password"] == "[scrubbed]"
    assert not any(b"hunter2" in file.read_bytes() for file in state.glob("boards.db*"))
    endpoints = agent("monitor_endpoints", platform="python", environment="staging", release="1.2")[
        "endpoints"
    ]
    figures = {row["route"]: (row["count"], row["failureRate"]) for row in endpoints}
    assert figures == {"GET /orders/:id": (2, 0), "GET /pay/:id": (2, 1)}
    assert agent("monitor_transactions")["transactions"][0]["spans"][0]["name"] == "SELECT orders"


@pytest.mark.parametrize("options", [{}, {"traceLifecycle": "static"}], ids=["span batches", "transactions"])
def test_nodes_sdk(agent, app, tmp_path, state, options):
    modules = Path(os.environ.get("TEST_SENTRY_NODE", tmp_path), "node_modules")
    require(
        shutil.which("node") and modules.exists(), "node, and @sentry/node installed in $TEST_SENTRY_NODE"
    )
    (tmp_path / "shop.js").write_text(NODE_APP)
    command = ["node", "shop.js", app.dsn, json.dumps(options)]
    subprocess.run(command, cwd=tmp_path, env={**os.environ, "NODE_PATH": str(modules)}, check=True)
    assert titles(agent) == {
        "TypeError: Cannot read properties of undefined (reading 'total')": (2, "node"),
        "Queue has 12 jobs": (1, "node"),
    }
    assert not any(b"hunter2" in file.read_bytes() for file in state.glob("boards.db*"))
    (sample,) = agent("monitor_transactions", platform="node", release="2.0")["transactions"]
    assert sample["route"] == "GET /cart" and [(s["op"], s["name"]) for s in sample["spans"]] == [
        ("db", "SELECT carts")
    ]
