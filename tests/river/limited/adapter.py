"""An adapter of upstream's profile insert-only-v1, with every limit that the profile allows.

It has the bundled Go adapter do the work. If the harness asks for more than the profile promises, it exits.
"""

import json
import os
import re
import subprocess
import sys

METHODS = "handshake insert insert_many tx_begin tx_commit tx_insert tx_insert_many tx_rollback unique_key"
STATES = "available cancelled completed discarded pending retryable running scheduled"
INVALID_PARAMS, INTERNAL, REJECTED = -32602, -32000, -32002

UNIQUE = {"by_args": bool, "by_queue": bool, "by_state": [str], "exclude_kind": bool}
OPTS = {"max_attempts": int, "metadata": dict, "pending": bool, "priority": int, "queue": str, "scheduled_at": str}
REQUEST = {"message": str, "opts": {**OPTS, "tags": [str], "unique": {**UNIQUE, "by_period_ms": int}}}
KEY = {"args": object, "kind": str, "now": str, "queue": str, "scheduled_at": (str, type(None))}
PARAMS = {
    "handshake": {},
    "insert": REQUEST,
    "insert_many": {"jobs": [REQUEST]},
    "tx_begin": {"handle": str},
    "tx_commit": {"handle": str},
    "tx_insert": {"handle": str, "job": REQUEST},
    "tx_insert_many": {"handle": str, "jobs": [REQUEST]},
    "tx_rollback": {"handle": str},
    "unique_key": {**KEY, "options": {**UNIQUE, "by_period_nanos": int}},
}

DOTTED = ["@user", "!x", "{x}", "[x]", ":id", "user.id", "a*b?c#d|e", "é"]
NUMBERS = ["exponent", "fraction", "maximum", "minimum", "unsigned_maximum"]
# The shape that each kind's args must have, and the paths that its type selects.
KINDS = {
    "conformance_all_args": (object, []),
    "conformance_simple": ({"id": int}, []),
    "conformance_numeric_boundaries": (dict.fromkeys(NUMBERS, (int, float)), []),
    "conformance_selected_args": (
        {"account": dict.fromkeys(["id", "ignored", "region"], str), "ignored": bool, "label": object, "path/key": str},
        [["account", "id"], ["account", "region"], ["label"], ["path/key"]],
    ),
    "conformance_dotted_selected_args": (
        {**dict.fromkeys(DOTTED, str), "user": {"id": str}},
        [[name] for name in DOTTED] + [["user", "id"]],
    ),
}


class Refusal(Exception):
    pass


def fits(value, shape):
    if isinstance(shape, dict):
        return isinstance(value, dict) and all(name in shape and fits(value[name], shape[name]) for name in value)
    if isinstance(shape, list):
        return isinstance(value, list) and all(fits(item, shape[0]) for item in value)
    return isinstance(value, shape)


def raw_member(text, wanted):
    """The text of a member of an object that has no whitespace."""
    decoder, end = json.JSONDecoder(), 0
    while True:
        name, colon = decoder.raw_decode(text, end + 1)
        _, end = decoder.raw_decode(text, colon + 1)
        if name == wanted:
            return text[colon + 1 : end]


def ask(method, params):
    inner.stdin.write(json.dumps({"id": 1, "method": method, "params": params}) + "\n")
    inner.stdin.flush()
    answer = json.loads(inner.stdout.readline())
    if "error" in answer:
        raise Refusal(answer["error"]["code"])
    return answer["result"]


def unique_key(params, line):
    args = raw_member(raw_member(line, "params"), "args")
    assert not re.search(r"\s", re.sub(r'"(\\.|[^"\\])*"', "", args)), "args have no whitespace between tokens"
    assert {"by_args", "by_period_nanos", "by_queue", "exclude_kind"} <= params["options"].keys()
    assert "queue" in params
    shape, paths = KINDS[params["kind"]]
    if not fits(params.pop("args"), shape):
        raise Refusal(REJECTED)
    if not set(params["options"].get("by_state", [])) <= set(STATES.split()):
        raise Refusal(INVALID_PARAMS)
    key = ask("unique_key", {**params, "args_json": args, "selected_unique_components": paths})
    if key["sha256"] is None:
        raise Refusal(INTERNAL)
    return key


def profile_job(job):
    job.pop("unique_skipped_as_duplicate", None)
    job["args"] = json.loads(job.pop("args_json"))
    return job


def answer(line):
    request = json.loads(line)
    method, params = request["method"], request["params"]
    known = {name: value for name, value in params.items() if name != "selected_unique_components"}
    assert fits(known, PARAMS[method]), line
    if known != params:
        raise Refusal(INVALID_PARAMS)
    if method == "handshake":
        return {
            "adapter_version": 18,
            "backend": "postgres",
            "capabilities": ["insert", "lifecycle", "transactions", "unique_jobs"],
            "implementation": "limited",
            "implementation_version": "1.0.0",
            "methods": METHODS.split(),
            "migration_lines": {"main": 7},
            "profile": os.environ["RIVER_CONFORMANCE_PROFILE"],
            "protocol_revision": 1,
        }
    if method == "unique_key":
        return unique_key(params, line)
    if os.environ.get("LIMITED_FAULT") == "never-unique":
        for job in [params, params.get("job", {}), *params.get("jobs", [])]:
            job.get("opts", {}).pop("unique", None)
    result = ask(method, params)
    for one in result.get("results", []):
        profile_job(one["job"])
    return profile_job(result) if "id" in result else result


os.environ["RIVER_CONFORMANCE_APPLICATION_NAME"] = "river-conformance-limited"
inner = subprocess.Popen([sys.argv[1]], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
# Like upstream's own adapters, it connects as it starts.
ask("tx_begin", {"handle": "first"})
ask("tx_rollback", {"handle": "first"})

received = b""
while chunk := os.read(0, 1 << 22):
    received += chunk
    if received.endswith(b"\n"):
        assert received.count(b"\n") == 1, "one request at a time"
        try:
            outcome = {"result": answer(received.decode())}
        except Refusal as refusal:
            outcome = {"error": {"code": refusal.args[0], "message": "no"}}
        print(json.dumps({"jsonrpc": "2.0", "id": json.loads(received)["id"], **outcome}), flush=True)
        received = b""
