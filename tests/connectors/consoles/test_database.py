import json
from itertools import count

import pytest

from board_mcp.connectors.postgres import connection
from board_mcp.connectors.postgres.statements import destructive_parts, read_statements
from board_mcp.toolkit.system import clock
from tests.support.postgres import PASSWORD

SHOP = """
CREATE TABLE customers (id bigint PRIMARY KEY, email text NOT NULL UNIQUE);
CREATE TABLE orders (id serial PRIMARY KEY, customer bigint REFERENCES customers, total numeric(10, 2), paid bool);
CREATE INDEX unpaid ON orders (customer) WHERE NOT paid;
INSERT INTO customers VALUES (1, 'a@example.com'), (2, 'b@example.com');
INSERT INTO orders (customer, total, paid) VALUES (1, 10.5, true), (1, 20, false), (2, NULL, false);
CREATE ROLE {role} LOGIN PASSWORD '{password}';
GRANT ALL ON ALL TABLES IN SCHEMA public TO {role};
GRANT ALL ON ALL SEQUENCES IN SCHEMA public TO {role};
GRANT ALL ON SCHEMA public TO {role};
"""
_roles = count()


class Shop:
    def __init__(self, postgres):
        self._postgres, self.role = postgres, f"app{next(_roles)}"
        self.admin_url = postgres.new_database()
        self.url = self.admin_url.replace("admin:", f"{self.role}:")
        self.run(SHOP.format(role=self.role, password=PASSWORD))

    def run(self, sql):
        with self._postgres.connect(self.admin_url) as admin:
            return admin.script(sql).rows

    def orders(self):
        return int(self.run("SELECT count(*) FROM orders")[0][0])


def use(agent, url, name="prod"):
    agent("context_setup", name=name, databases=[{"name": "main", "connectionString": url}])


@pytest.fixture
def shop(postgres, agent):
    shop = Shop(postgres)
    use(agent, shop.url)
    return shop


@pytest.fixture
def writable(shop, person_grants):
    person_grants("databases", readOnly=False)
    return shop


def test_ordinary_analytics_work(agent, shop):
    def rows(sql):
        return agent("db_query", sql=sql)["rows"]

    answer = agent("db_query", sql="select id, id, total, paid, null n from orders order by 1 desc; -- all")
    assert answer["columns"] == ["id", "id", "total", "paid", "n"]
    assert answer["rows"] == [[3, 3, None, False, None], [2, 2, 20, False, None], [1, 1, 10.5, True, None]]
    assert rows("WITH o AS (TABLE orders) SELECT sum(total) OVER (ORDER BY id) FROM o") == [
        [10.5],
        [30.5],
        [30.5],
    ]
    assert rows("SELECT 'a; DELETE', $x$;'$x$, E'\\'; --', 1 AS \"a;b\" /* ; /* ; */ */;;") == [
        ["a; DELETE", ";'", "'; --", 1]
    ]
    assert rows("(VALUES (9007199254740993, 'NaN'::float, '', ROW(NULL, NULL)))") == [
        ["9007199254740993", "NaN", "", "(,)"]
    ]
    assert rows("select 'pg_read_file is a word' where false") == []
    assert "Scan" in rows("EXPLAIN (ANALYZE) SELECT * FROM orders")[0][0]
    assert rows("SHOW transaction_read_only") == [["on"]]


def test_a_mistake_is_told_in_its_own_terms(agent, shop):
    refusal = agent.refused("SQL_ERROR", "db_query", sql="SELECT totl FROM orders")
    assert refusal["position"] == 8 and "orders.total" in refusal["hint"]
    agent.refused("SQL_ERROR", "db_query", sql="SELECT 1) a, (SELECT 2")
    for sql in ("SELECT 'open", "SELECT /* 1", " -- nothing", 'SELECT U&"\\0061"'):
        agent.refused("INVALID_ARGUMENT", "db_query", sql=sql)


def test_nothing_in_a_query_can_write(agent, shop, person_grants):
    shop.run("CREATE FUNCTION wipe() RETURNS int LANGUAGE sql AS 'DELETE FROM orders RETURNING 1'")
    person_grants("databases", readOnly=False)
    for sql in (
        "COMMIT; DELETE FROM orders",
        "SELECT '\\'; DELETE FROM orders; --'",
        "SELECT 1 --\r; COMMIT",
    ):
        agent.refused("SQL_REFUSED", "db_query", sql=sql)
    for sql in (
        "DELETE FROM orders",
        "WITH gone AS (DELETE FROM orders RETURNING 1) SELECT * FROM gone",
        "EXPLAIN ANALYZE DELETE FROM orders",
        "SELECT wipe()",
        "SELECT nextval('orders_id_seq')",
        "SELECT * INTO copied FROM orders",
        "DO $$ BEGIN DELETE FROM orders; END $$",
        "COPY orders TO PROGRAM 'true'",
        "SET TRANSACTION READ WRITE",
    ):
        agent.refused("READ_ONLY", "db_query", sql=sql)
    agent.attempt("db_query", {"sql": "EXPLAIN ANALYZE CREATE TABLE copied AS SELECT 1"})
    assert shop.orders() == 3 and shop.run("SELECT to_regclass('copied')") == [[None]]


def test_what_works_in_a_read_only_transaction_is_refused_by_name(agent, shop, person_grants):
    use(agent, shop.admin_url)
    person_grants("databases", acceptedRole="admin")
    for call in (
        "pg_terminate_backend(0)",
        'pg_catalog."pg_cancel_backend"/**/(0)',
        "(0).PG_TERMINATE_BACKEND",
        "pg_read_file('PG_VERSION')",
        "dblink('', '')",
        "query_to_xml('SELECT 1', true, true, '')",
        "set_config('statement_timeout', '0', false)",
        "E'a'\n'\\'', pg_reload_conf() --'",
    ):
        agent.refused("SQL_REFUSED", "db_query", sql=f"SELECT {call}")


def test_the_lexer_and_the_server_agree_whatever_the_roles_settings(agent, shop):
    shop.run(f"ALTER ROLE {shop.role} SET standard_conforming_strings = off")
    assert agent("db_query", sql="SELECT 'a\\', ' || 1 --'")["rows"] == [["a\\", " || 1 --"]]


@pytest.mark.parametrize(
    "grant",
    [
        "ALTER ROLE {0} SUPERUSER",
        "ALTER ROLE {0} NOINHERIT; GRANT admin TO {0}",
        "GRANT pg_execute_server_program TO {0}",
        "GRANT pg_read_server_files TO {0}",
        "GRANT EXECUTE ON FUNCTION lo_export TO {0}",
    ],
)
def test_a_privileged_role_is_refused(agent, shop, grant):
    shop.run(grant.format(shop.role))
    assert "context accept-role main" in agent.refused("PRIVILEGED_ROLE", "db_query", sql="SELECT 1")["next"]


def test_only_a_person_accepts_a_role_and_only_for_that_address(agent, shop, cli):
    use(agent, shop.admin_url)
    cli.refused("TERMINAL_REQUIRED", "context", "accept-role", "main", "--yes")
    status, screen = cli.in_person("context", "accept-role", "main", typing="yes\n")
    assert status == 0 and "admin is a superuser" in screen and PASSWORD not in screen
    assert agent("db_query", sql="SELECT 1")["rows"] == [[1]]
    use(agent, shop.admin_url.rpartition("/")[0] + "/postgres")
    agent.refused("PRIVILEGED_ROLE", "db_schema")


def test_rows_and_bytes_are_capped_by_the_server(agent, shop):
    # The row after the limit's last would divide by zero.
    endless = agent("db_query", sql="SELECT 1 / (102 - n) FROM (SELECT generate_series(1, 1e12::bigint) n) s")
    assert endless["rowCount"] == 100 and "first 100 rows" in endless["truncated"]
    huge = agent("db_query", sql="SELECT repeat('é', 5000000), 1")
    assert huge["rows"][0][0].endswith("é…[cut]") and huge["rows"][0][1] == 1
    wide = agent("db_query", sql="SELECT repeat('x', 900) FROM generate_series(1, 1000)", limit=1000)
    assert 30 < wide["rowCount"] == len(wide["rows"]) < 45 and len(json.dumps(wide)) < 40_000


def test_a_slow_statement_is_stopped(agent, shop):
    agent.refused("TIMED_OUT", "db_query", sql="SELECT pg_sleep(100)", timeoutSeconds=1)


def test_a_server_that_ignores_the_time_limit_is_left(agent, shop, monkeypatch):
    stubborn = "BEGIN PERFORM pg_sleep(9); EXCEPTION WHEN query_canceled THEN PERFORM pg_sleep(30); END"
    shop.run(f"CREATE FUNCTION stubborn() RETURNS void LANGUAGE plpgsql AS '{stubborn}'")
    monkeypatch.setattr(connection, "GRACE_SECONDS", 0.3)
    agent.refused("TIMED_OUT", "db_query", sql="SELECT stubborn()", timeoutSeconds=1)


def test_the_schema_is_compact_and_paged(agent, shop):
    assert agent("db_schema", table="ORDERS")["tables"] == [
        {
            "table": "orders",
            "columns": [
                "id integer not null default nextval('orders_id_seq'::regclass)",
                *("customer bigint", "total numeric(10,2)", "paid boolean"),
            ],
            "keys": ["PRIMARY KEY (id)", "FOREIGN KEY (customer) REFERENCES customers(id)"],
            "indexes": ["unpaid (customer) WHERE NOT paid"],
        }
    ]
    first = agent("db_schema", limit=1)
    second = agent("db_schema", limit=1, cursor=first["nextCursor"])
    assert [page["tables"][0]["table"] for page in (first, second)] == ["customers", "orders"]
    assert first["total"] == 2 and "nextCursor" not in second


def test_a_read_only_database_takes_no_write(agent, shop):
    assert "allow-writes" in agent.refused("READ_ONLY", "db_execute", sql="DELETE FROM orders")["next"]


def test_a_write_is_previewed_then_run_once(agent, writable, audited):
    preview = agent("db_execute", sql="DELETE FROM orders")
    assert preview["destructive"] and "Delete on orders" in preview["statements"][0]["plan"][0]
    assert writable.orders() == 3 and audited("db_execute") == []
    assert agent("db_execute_confirm", token=preview["token"])["results"] == ["DELETE 3"]
    assert writable.orders() == 0 and audited("db_execute")[0]["sql"] == "DELETE FROM orders"
    agent.refused("TOKEN_INVALID", "db_execute_confirm", token=preview["token"])


def test_a_token_is_bound_to_its_sql_its_target_and_its_time(agent, writable, person_grants, monkeypatch):
    def token():
        return agent("db_execute", sql="DELETE FROM orders WHERE id = 1")["token"]

    agent.refused("TOKEN_MISMATCH", "db_execute_confirm", token=token(), sql="DELETE FROM orders")
    late, elsewhere, tightened = token(), token(), token()
    use(agent, writable.url, "staging")
    agent("context_set_active", name="staging")
    person_grants("databases", readOnly=False)
    agent.refused("TOKEN_MISMATCH", "db_execute_confirm", token=elsewhere)
    agent("context_set_active", name="prod")
    person_grants("databases", readOnly=True)
    agent.refused("READ_ONLY", "db_execute_confirm", token=tightened)
    later = clock.now() + 6 * clock.MINUTE
    monkeypatch.setattr(clock, "now", lambda: later)
    agent.refused("TOKEN_INVALID", "db_execute_confirm", token=late)
    assert writable.orders() == 3


def test_an_error_rolls_every_statement_back(agent, writable, audited):
    sql = "CREATE TABLE notes (id int CHECK (id > 0)); DELETE FROM orders RETURNING *; INSERT INTO notes VALUES (0)"
    preview = agent("db_execute", sql=sql)
    assert "does not exist" in preview["statements"][2]["noPlan"]
    refusal = agent.refused("SQL_ERROR", "db_execute_confirm", token=preview["token"])
    assert "Statement 3 failed" in refusal["message"] and len(audited("db_execute")) == 1
    assert writable.orders() == 3 and writable.run("SELECT to_regclass('notes')") == [[None]]
    agent.refused("SQL_REFUSED", "db_execute", sql="DELETE FROM orders; COMMIT; SELECT 1/0")
    agent.refused("SQL_ERROR", "db_execute", sql="(ANALYZE) DELETE FROM orders")


def test_a_write_that_cannot_be_audited_does_not_run(agent, writable, state):
    token = agent("db_execute", sql="DELETE FROM orders")["token"]
    (state / "audit.log").unlink()
    (state / "audit.log").mkdir()
    agent.refused("FILE_UNAVAILABLE", "db_execute_confirm", token=token)
    assert writable.orders() == 3


def test_destructive_statements_are_flagged():
    def flagged(sql):
        (statement,) = read_statements(sql)
        return bool(destructive_parts(statement))

    destructive = [
        *(
            "drop table t",
            "TRUNCATE t",
            "ALTER TABLE t DROP c",
            "UPDATE t SET a = 'where'",
            "DELETE FROM t -- where",
        ),
        *("UPDATE t SET a = (SELECT 1 WHERE b)", "WITH d AS (DELETE FROM t) SELECT 1 WHERE a", "DO $$ $$"),
        *(
            "DELETE FROM t WHERE 1=1",
            "WITH s AS (SELECT 1 WHERE a) DELETE FROM t",
            "delete from t where true",
        ),
    ]
    ordinary = [
        *("DELETE FROM t WHERE id = 1", "UPDATE t SET a = 'drop' WHERE 1 = 1 AND b", "CREATE INDEX ON t (a)"),
        "INSERT INTO t VALUES (1) ON CONFLICT (a) DO UPDATE SET b = 2",
        "CREATE FUNCTION f() RETURNS int BEGIN ATOMIC SELECT CASE WHEN a THEN 1 END; SELECT 2; END",
    ]
    assert [sql for sql in destructive + ordinary if flagged(sql)] == destructive


def test_no_password_reaches_an_answer_or_a_log(agent, writable, state):
    sql = f"ALTER ROLE {writable.role} PASSWORD 'new-secret'"
    preview = agent("db_execute", sql=sql)
    answers = [preview, agent("db_execute_confirm", token=preview["token"]), agent("context_get")]
    answers.append(agent.refused("DATABASE_UNREACHABLE", "db_query", sql="SELECT 1"))
    assert "authentication failed" in answers[-1]["message"]
    written = (
        json.dumps(answers) + (state / "audit.log").read_text() + (state / "sql-tokens.json").read_text()
    )
    assert PASSWORD not in written and "new-secret" not in written


def test_pgpass_is_used(agent, shop, home):
    (home / ".pgpass").write_text(f"*:*:*:{shop.role}:{PASSWORD}\n")
    (home / ".pgpass").chmod(0o600)
    use(agent, shop.url.replace(f":{PASSWORD}", ""))
    assert agent("db_query", sql="SELECT current_user")["rows"] == [[shop.role]]
