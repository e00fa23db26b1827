"""A team server in this process, and its clients."""

import http.client
import json
import subprocess
import threading
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

from board_mcp.board.access import add_organization
from board_mcp.server import credentials, hosting, members
from board_mcp.server.service import TeamService
from board_mcp.toolkit.settings import Settings

PASSWORD = "correct horse battery"


class Browser:
    """Keeps its cookie and CSRF token. With `key`, it is a program that sends that instead."""

    def __init__(self, url, key=None):
        self.url = url
        self.headers = {"Authorization": f"Bearer {key}"} if key else {}

    def send(self, method, path, body=None, headers=None):
        """The status, the headers and the body, parsed if it is JSON."""
        connection = http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=60)
        content = body if isinstance(body, (bytes, type(None))) else json.dumps(body).encode()
        sent = {"Content-Type": "application/json", **self.headers, **(headers or {})}
        connection.request(method, path, content, {name: value for name, value in sent.items() if value})
        reply = connection.getresponse()
        answer = reply.read()
        connection.close()
        if (
            answer
            and reply.headers.get_content_type() == "application/json"
            and not reply.headers["Content-Encoding"]
        ):
            answer = json.loads(answer)
        if "Set-Cookie" in reply.headers:
            cookie = reply.headers["Set-Cookie"].partition(";")[0]
            self.headers.update({"Cookie": cookie, "X-CSRF-Token": answer.get("csrf", "")})
        return reply.status, reply.headers, answer

    def post(self, path, /, **body):
        status, _, answer = self.send("POST", path, body)
        assert status == 200, answer
        return answer

    def code(self, path, /, **body):
        """Of the refusal, or None."""
        return self.send("POST", path, body)[2].get("code")

    def attempt(self, name, arguments, board=""):
        return self.send(
            "POST", "/api/call", {"name": name, "arguments": arguments, "target": {"board": board}}
        )[2]

    def __call__(self, name, board="", /, **arguments):
        reply = self.attempt(name, arguments, board)
        assert reply["ok"], reply
        return reply["answer"]

    def user(self):
        return self.send("GET", "/api/session")[2]["user"]


def running(server):
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return closing(server)


class Team:
    def __init__(self, folder, **options):
        """`options` are those of `serve`."""
        self.home = Path(folder)
        self.service = TeamService(Settings({"home": str(folder)}), options)
        self.store = self.service.store
        self.setup_token = (hosting.setup_path(self.service) or "").partition("#")[2]
        self.server = hosting.team_server(self.service, {"port": 0, **options})
        self.url = self.server.url
        running(self.server)

    def add_user(self, name, role="member", org="Team", password=None):
        """Returns a key. The first user is the administrator, and an organization's first its owner."""
        hashed = password and credentials.hash_password(password)
        with self.store.transaction(write=True) as db:
            org_id = db.value("SELECT id FROM organizations WHERE name = ?", org)
            user_id = members.add_login(db, name, "", hashed, org_id, admin=members.needs_setup(db))
            if org_id:
                members.set_role(db, org_id, user_id, role)
            else:
                add_organization(self.service.account(db, user_id), org)
            return credentials.issue_token(db, user_id, "key", "test")[1]

    def browser(self, name=None):
        """Signed in as `name`, without the wait for a password's hash."""
        browser = Browser(self.url)
        if name:
            with self.store.transaction(write=True) as db:
                token = credentials.issue_token(db, members.find_login(db, name)["user_id"], "browser", "")[1]
            cookie = f"board_mcp_{self.server.origin.port}={token}"
            browser.headers = {"Cookie": cookie, "X-CSRF-Token": credentials.csrf_token(token)}
        return browser

    def sql(self, statement, *parameters):
        with self.store.transaction(write=True) as db:
            return [tuple(row) for row in db.rows(statement, *parameters)]

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.server.close()
        self.store.close()


class Serving:
    """A command of the built file that serves until it is ended: `serve`, or `--http`."""

    def __init__(self, program, *words, **options):
        self.process = subprocess.Popen(
            [*program, *map(str, words), "--json"], stdout=subprocess.PIPE, **options
        )
        self.said = json.loads(self.process.stdout.readline())
        self.url = self.said["url"]

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.__exit__(None, None, None)
