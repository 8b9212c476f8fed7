"""/openapi.json, held against the official schema, the table of routes, the manual and real answers."""
import json
import re
from pathlib import Path

import pytest

from harness import wait_for
from harness.processes import SOURCE
from harness.reservations import PLAN, stage

OFFICIAL_SCHEMA = Path("/usr/share/openapi-specification/schemas/v3.0/schema.json")
MANUAL = (SOURCE / "docs/api.md").read_text()
WHERE = "allocator/openapi/operations.py"


@pytest.fixture
def jsonschema():
    return pytest.importorskip("jsonschema", reason="needs Debian's python3-jsonschema")


@pytest.fixture
def document(bare_cluster):
    bare_cluster.start_allocator(PLAN.format(""))
    return bare_cluster.get("/openapi.json")


def operations(document):
    """By "METHOD PATH", with a * for each parameter of the path."""
    return {f"{method.upper()} {re.sub(r'{[a-z]+}', '*', path)}": operation
            for path, item in document["paths"].items() for method, operation in item.items()}


def strict(schema):
    """As a JSON schema, which has no `nullable`, and with no room for a field that is not described."""
    if not isinstance(schema, dict):
        return schema
    schema = {key: strict(value) for key, value in schema.items()}
    if schema.get("type") == "object" and "properties" in schema:
        schema.setdefault("additionalProperties", False)
    if schema.get("nullable"):
        schema["type"] = [schema["type"], "null"]
    return schema


def test_it_passes_the_official_schema(document, jsonschema):
    if not OFFICIAL_SCHEMA.exists():
        pytest.skip("needs Debian's openapi-specification")
    jsonschema.Draft4Validator(json.loads(OFFICIAL_SCHEMA.read_text())).validate(document)
    for kind, name in re.findall(r'"#/components/(\w+)/(\w+)"', json.dumps(document)):
        assert name in document["components"][kind]
    names = [operation["operationId"] for operation in operations(document).values()]
    assert len(set(names)) == len(names)


def test_it_has_every_route_and_parameter(document):
    source, described = (SOURCE / "allocator/api/routes.c").read_text(), operations(document)
    table = re.findall(r'{"([A-Z]+)",\s*"([^"]+)",\s*\w+,([^,]+),\s*(NULL|"[^}]*")}', source)
    assert len(table) == len(re.findall(r'{"[A-Z]+",', source)), "a line of the table was not understood"
    for method, path, flags, parameters in table:
        route = f"{method} {path}"
        assert route in described, (
            f'Add route("someName {route.replace("*", "{name}")}", SUMMARY, ANSWER) to {WHERE}, a row to the '
            f"first table of docs/api.md, and a call to test_real_answers_match_it in {__file__}")
        operation = described.pop(route)
        listed = {each["name"] for each in operation["parameters"] if each["in"] == "query"}
        assert parameters == "NULL" or listed == set(re.findall(r"\w+", parameters)), (
            f"Give {route} in {WHERE} the query parameters {parameters}")
        assert ("security" in operation) == (method != "GET" or "ROUTE_PRIVATE" in flags), route
    assert not described, f"Remove {list(described)} from {WHERE}: they are not served"


def test_the_manual_has_the_same_routes_errors_and_fields(document):
    """In a cell, methods stand for the next path, and a later path keeps them."""
    in_manual = set()
    for cell in re.findall(r"^\| (`.*?) \|", MANUAL.split("\n## ")[0], re.MULTILINE):
        methods, had_path = [], False
        for word in re.findall(r"[^`, ]+", cell):
            if word.startswith("/"):
                in_manual |= {f"{method} {re.sub('[A-Z]+', '*', word)}" for method in methods}
            else:
                methods = [word] if had_path else [*methods, word]
            had_path = word.startswith("/")
    described = {re.sub(r"/ws/v1/cluster.*", "/ws/v1/cluster/...", route) for route in operations(document)}
    assert in_manual == described, f"The first table of docs/api.md and {WHERE} must list the same routes"

    schemas = document["components"]["schemas"]
    codes = set(schemas["Error"]["properties"]["error"]["properties"]["code"]["enum"])
    served = set(re.findall(r'{\d{3}, "(\w+)"}', (SOURCE / "allocator/api/reply.c").read_text()))
    assert served and served - codes == set(), "Add these codes to ERROR in allocator/openapi/schemas.py"

    def words(thing):
        if not isinstance(thing, dict):
            return set()
        return {*thing.get("properties", ()), *filter(None, thing.get("enum", ()))}.union(
            *map(words, thing.values()))

    own = words({name: schema for name, schema in schemas.items() if not name.startswith("Yarn")})
    quoted = {word for span in re.findall(r"```.*?```|`[^`]+`", MANUAL, re.DOTALL)
              for word in re.findall(r"\w+", span)}
    assert own - quoted == set(), "Describe these fields and values in docs/api.md"
    shown = set(re.findall(r'"(\w+)":', MANUAL)) - {"gpu"}
    assert {key for key in shown if f'"{key}"' not in json.dumps(document)} == set(), (
        "docs/api.md shows these fields: add them to allocator/openapi/schemas.py")


def test_real_answers_match_it(bare_cluster, document, jsonschema):
    cluster, described, succeeded = bare_cluster, operations(document), set()
    components = strict(document["components"])

    def validate(value, schema, what):
        validator = jsonschema.Draft4Validator({**strict(schema), "components": components})
        faults = [f"{list(error.path)}: {error.message}" for error in validator.iter_errors(value)]
        assert not faults, f"{what} differs from allocator/openapi/schemas.py: {faults}"

    def call(route, *arguments, query="", body=None, status=None, **options):
        method, path = route.replace("*", "{}").format(*arguments).split()
        answer = cluster.request(method, f"{path}?{query}", body, **options)
        assert answer.status == status if status else answer.status < 300, (route, answer.body)
        if body and not status:
            validate(body, described[route]["requestBody"]["content"]["application/json"]["schema"], route)
        responses = described[route]["responses"]
        response = components["responses"]["Error"] if status else responses[str(answer.status)]
        media = answer.headers.get_content_type()
        value = answer.json if media == "application/json" else answer.body.decode()
        content = response["content"]
        validate(value, content["*/*" if "*/*" in content else media]["schema"], f"The answer to {route}")
        succeeded.update([] if status else [route])
        return value

    def read_all():
        for route in described:
            if route.startswith("GET") and "*" not in route:
                call(route, query="queue=rest" if "headroom" in route else "")

    read_all()
    agent = cluster.add_agent("n1", "--resource", "gpu=2")
    done = call("POST /v1/jobs", body={"command": ["false"], "queue": "rest", "env": {"A": "b"}, "name": "x",
                                       "resources": {"cpus": 0.05, "memory": "32M", "gpu": 1}})["id"]
    master = cluster.owner(queue="rest", master=True).id
    cluster.borrower("opportunistic", queue="rest")
    waiting = cluster.submit(["true"], queue="rest", cpus=100, wait_for_node=True).id
    for job in done, master, waiting:
        call("GET /v1/jobs/*", job, query="wait=60" if job == done else "")
        call("GET /v1/jobs/*", job, token=None)
        for route in "why", "containers", "output", "containers/*":
            call(f"GET /v1/jobs/*/{route}", job, 0)
    call("POST /v1/jobs/*/containers", master, body={"count": 2, "resources": {"cpus": 16}})
    call("DELETE /v1/jobs/*/containers/*", master, 1)
    call("DELETE /v1/jobs/*/containers", master, query="state=pending")
    call("POST /v1/jobs/*/signal", master, body={"signal": "CONT", "index": 0})
    call("POST /v1/jobs/*/retry", done)
    call("POST /v1/jobs/*/hold", waiting)
    call("PATCH /v1/jobs/*", waiting, body={"priority": 3, "time_limit_s": 60})
    call("POST /v1/jobs/*/release", waiting)
    small = {"queue": "rest", "resources": {"cpus": 0.05, "memory": "256M"}}
    reader = call("POST /v1/jobs", body={"script": "#!/bin/sh\ncat\n", "stdin": True, **small})["id"]
    call("POST /v1/jobs/*/input", reader, query="wait=60", body={"offset": 0, "data": "aGkK", "eof": True})
    call("GET /v1/jobs/*", reader, query="wait=60")
    call("POST /v1/jobs", body={"command": ["true"], "items": ["a"], "after_failure": [reader], **small})
    call("POST /v1/jobs", body={"command": ["true"], "array": "1-9:2%2", "held": True, "name": "a", **small})
    call("DELETE /v1/jobs", query="name=a")
    booking = call("POST /v1/reservations", body={"stages": [stage(1)]})["id"]
    call("PUT /v1/reservations/*", booking, body={"stages": [stage(2)], "name": "more"})
    call("GET /v1/reservations/*", booking)
    call("POST /v1/reservations", body={"stages": [stage(100)]}, status=409)
    call("GET /v1/queues/*/plan", "plan")
    call("GET /v1/queues/*", "rest")
    call("GET /v1/headroom", query="queue=rest&cpus=1")
    token = call("POST /v1/tokens", body={"expires_in_s": 600})["id"]
    call("POST /v1/nodes/*/drain", "n1", body={"reason": "fans"})
    read_all()
    call("GET /web/*", "main.js")
    call("GET /v1/nodes/*", "n1")
    call("GET /ws/v1/cluster/nodes/*", "n1")
    call("GET /ws/v1/cluster/apps/*", call("GET /ws/v1/cluster/apps")["apps"]["app"][0]["id"])
    call("POST /v1/nodes/*/resume", "n1")
    call("DELETE /v1/tokens/*", token)
    call("DELETE /v1/reservations/*", booking)
    call("GET /v1/jobs/*", 999, status=404)
    call("POST /v1/reload", token=None, status=401)
    for route in "POST /v1/reload", "POST /v1/backup", "POST /v1/join-key/replace":
        call(route)
    for job in cluster.listing("jobs"):
        call("DELETE /v1/jobs/*", job["id"])
        call("GET /v1/jobs/*", job["id"], query="wait=60")
    agent.stop()
    wait_for(lambda: not cluster.node()["connected"], "the node to leave")
    call("DELETE /v1/nodes/*", "n1")
    assert set(described) - succeeded == set(), "Call these routes in this test"
