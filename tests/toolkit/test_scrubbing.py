import shlex

import pytest

from board_mcp.toolkit.system.processes import Child
from board_mcp.toolkit.system.scrubbing import scrub, scrub_all

SECRETS = [
    "cannot connect to postgres://app:S3CRET@db.invalid/x",
    "redis://:p@ss/S3CRET@cache",
    "https://0123456789abcdefS3CRET@github.com/a/b",
    "\x1b[31mghp_S3CRET0123456789abcdef\x1b[0m",
    "\x1b[31msk-ant-api03-S3CRET0123456789",
    "AKIAS3CRET0123456789",
    "eyJhbGciOiJIUzI1.eyJS3CRET.abc",
    "Authorization: Bearer abc.S3CRET.def",
    "Authorization: token S3CRET",
    "Set-Cookie: session=S3CRET",
    "PGPASSWORD=S3CRET psql",
    "host=db password=S3CRET",
    "DB_PASSWORD: S3CRET",
    "pytest --db-password S3CRET",
    "pytest --db-password 'a S3CRET'",
    "pytest --token=S3CRET",
    "MYSQL_PWD=S3CRET DB_PASS=S3CRET SECRET_KEY_BASE=S3CRET",
    "environ({'STRIPE_KEY': 'S3CRET', 'DB_PASS': 'S3CRET'})",
    "Server=db;Uid=app;Pwd=S3CRET;",
    "{'Authorization': 'Token S3CRET'}",
    "https://bucket/file?X-Amz-Signature=S3CRET&sig=S3CRET",
    "mysql -u root -pS3CRET",
    "curl -u me:S3CRET x",
    "/hook?access_token=S3CRET&a=1",
    "{'api_key': 'a S3CRET'}",
    r'"{\"clientSecret\":\"S3CRET\"}"',
    "-----BEGIN RSA PRIVATE KEY-----\nS3CRET\n-----END RSA PRIVATE KEY-----",
]
HARMLESS = [
    "FAILED tests/test_token.py::test_secret_key - assert 1 == 2",
    "src/tokenizer.py:12: in next_token",
    "src/token:12:5: error",
    "# pass: 3",
    "sorted(rows, sort_key='name') PWD=/work/app first_pass=True",
    "SyntaxError: Unexpected token: identifier",
    "def log_in(password: str, token=None):",
    "    token = load(secret=self.secret, password=password, api_key=read_key())",
    "assert token == 'abcdef'",
    "KeyError: 'password'",
    "PGPASSWORD=$DB_PASSWORD psql postgres://app:$DB_PASSWORD@db",
    "GET http://localhost:3000/@vite/client",
    "git@github.com:a/b.git ssh://git@github.com/a/b",
    "task-runner-with-a-very-long-name",
    "test basic arithmetic.works",
    "commit 42aa96329134227d2cd69c86b01faa1479cd2100 took 4111111111111111 ns",
]


@pytest.mark.parametrize("text", SECRETS)
def test_a_secret_goes_and_what_follows_stays(text):
    scrubbed = scrub(f"{text}\n3 failed")
    assert "S3CRET" not in scrubbed
    assert scrubbed.endswith("\n3 failed")
    assert scrub(scrubbed) == scrubbed


@pytest.mark.parametrize("text", HARMLESS)
def test_ordinary_output_is_left_as_it_is(text):
    assert scrub(text) == text


def test_the_values_of_secret_looking_variables_go(monkeypatch, tmp_path):
    monkeypatch.setenv("STRIPE_KEY", "plainwords")
    monkeypatch.setenv("DATABASE_URL", "postgres://app:opensesame@db/x")
    monkeypatch.setenv("POSTGRES_PASSWORD", "postgres")
    monkeypatch.setenv("SSH_KEY", str(tmp_path))
    monkeypatch.setenv("TOKENIZERS_PARALLELISM", "enabled")
    text = f"plainwords opensesame childsword postgres {tmp_path} enabled"
    scrubbed = scrub(text, {"NPM_TOKEN": "childsword"})
    assert scrubbed == f"[scrubbed] [scrubbed] [scrubbed] postgres {tmp_path} enabled"


def test_every_text_in_a_value_is_scrubbed():
    value = {"steps": [{"command": "x --password S3CRET", "exit": 1}], "log": None}
    assert scrub_all(value) == {"steps": [{"command": "x --password [scrubbed]", "exit": 1}], "log": None}


def test_what_a_failed_child_says_is_scrubbed():
    with Child(["sh", "-c", "echo cannot reach https://me:S3CRET@host >&2; exit 1"]) as child:
        assert child.finish().errors == b"cannot reach https://me:[scrubbed]@host\n"


@pytest.mark.parametrize(
    "code", ["alter role app password 'hunter2'", "connect(password='hunter2')", "{'api_key': 'hunter2'}"]
)
def test_a_quoted_secret_is_found_in_a_quoted_command(code):
    assert "hunter2" not in scrub(shlex.join(["run", "-c", code]))


def test_a_quoted_command_without_a_secret_stays_as_it_is():
    line = shlex.join(["python", "-c", "print('token')"])
    assert scrub(line) == line


def test_a_value_of_several_lines_goes_however_it_is_printed():
    key = "S3CRETaaaaaaaaaaaaaa\nS3CRETbbbbbbbbbbbbbb"
    assert "S3CRET" not in scrub(repr(key), {"DEPLOY_KEY": key})
