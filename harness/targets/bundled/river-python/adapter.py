"""Lets Lockstride drive River's Python client, riverqueue."""

import contextlib
import functools
import hashlib
import json
import os
import sys
from dataclasses import dataclass
from datetime import datetime
from importlib import metadata

import riverqueue

METHOD_NOT_FOUND = -32601
NOT_FOUND = -32001
REJECTED = -32002
DATABASE_ERROR = -32003
UNSUPPORTED = -32004

GO_ESCAPES = {ord(letter): f"\\u{ord(letter):04x}" for letter in "<>&\u2028\u2029"}


class Failure(Exception):
    def __init__(self, code, message):
        super().__init__(message)
        self.code = code


def lacks(needed, what):
    if needed:
        raise Failure(UNSUPPORTED, f"the library has no {what}")


@dataclass
class Args:
    kind: str
    text: str

    def to_json(self):
        return self.text


def args_of(request):
    lacks(request.get("selected_unique_components"), "selected paths")
    # The library leaves encoding to its caller, who must do it as Go does.
    echo = {"behavior": "", "duration_ms": 0, "message": request.get("message", "")}
    text = json.dumps(echo, separators=(",", ":"), ensure_ascii=False).translate(GO_ESCAPES)
    return Args(request.get("kind", "conformance_echo"), request.get("args_json", text))


def unique_opts(options):
    seconds, fraction = divmod(options.get("by_period_ms", 0) * 10**6 + options.get("by_period_nanos", 0), 10**9)
    lacks(fraction, "period with a fraction of a second")
    lacks(options.get("exclude_kind"), "exclude_kind")
    states = options.get("by_state")
    return riverqueue.UniqueOpts(
        by_args=options.get("by_args") or None,
        by_period=seconds or None,
        by_queue=options.get("by_queue") or None,
        by_state=states and [riverqueue.JobState(state) for state in states],
    )


def insert_opts(opts):
    lacks(opts.get("pending"), "pending state")
    return riverqueue.InsertOpts(
        max_attempts=opts.get("max_attempts"),
        priority=opts.get("priority"),
        queue=opts.get("queue"),
        scheduled_at=opts.get("scheduled_at") and datetime.fromisoformat(opts["scheduled_at"]),
        tags=opts.get("tags"),
        unique_opts=opts.get("unique") and unique_opts(opts["unique"]),
    )


class KeyDriver:
    """A driver with no database, which keeps the key that the client would store."""

    key = None

    def executor(self):
        return contextlib.nullcontext(self)

    transaction = executor

    def job_insert_unique(self, _params, key):
        self.key = key
        return None, False

    def find_nothing(self, _):
        return None

    job_insert = advisory_lock = job_get_by_kind_and_unique_properties = find_nothing


@contextlib.contextmanager
def watched(now):
    """The client takes no clock and shows no preimage, so its module is lent a clock and a hash that remembers."""
    preimages = []

    class Clock(datetime):
        @classmethod
        def now(cls, tz=None):
            return now.astimezone(tz)

    def sha256(preimage):
        preimages.append(preimage.decode())
        return hashlib.sha256(preimage)

    riverqueue.client.datetime, riverqueue.client.sha256 = Clock, sha256
    try:
        yield preimages
    finally:
        riverqueue.client.datetime, riverqueue.client.sha256 = datetime, hashlib.sha256


def job_object(result):
    job = result.job
    plain = ["id", "attempt", "kind", "max_attempts", "metadata", "priority", "queue", "state", "tags"]
    times = {name: getattr(job, name) for name in ["created_at", "finalized_at", "scheduled_at"]}
    key = getattr(job, "unique_key", None)
    return {
        **{name: getattr(job, name) for name in plain},
        **{name: time and time.isoformat() for name, time in times.items()},
        "unique_key": key and key.hex(),
        "unique_states": None,
        "unique_skipped_as_duplicate": result.unique_skipped_as_duplicated,
    }


class Adapter:
    def __init__(self):
        self.transactions = {}

    # SQLAlchemy takes long to import, and keys do without it.
    @functools.cached_property
    def engine(self):
        import sqlalchemy

        url = sqlalchemy.make_url(os.environ["RIVER_CONFORMANCE_DATABASE_URL"]).set(drivername="postgresql+psycopg2")
        name = os.environ.get("RIVER_CONFORMANCE_APPLICATION_NAME", "")
        return sqlalchemy.create_engine(url, connect_args={"application_name": name})

    @functools.cached_property
    def client(self):
        from riverqueue.driver import riversqlalchemy

        return riverqueue.Client(riversqlalchemy.Driver(self.engine))

    def connection(self, params):
        if params["handle"] not in self.transactions:
            raise Failure(NOT_FOUND, "unknown handle")
        return self.transactions[params["handle"]]

    def on_handshake(self, _):
        return {
            "protocol_revision": 1,
            "implementation": "python",
            "implementation_version": metadata.version("riverqueue"),
            "extensions": ["any_job", "exact_args", "checks_options", "pipelining", "no_metadata"],
        }

    def on_unique_key(self, params):
        driver = KeyDriver()
        opts = insert_opts({**params, "unique": params["options"]})
        with watched(datetime.fromisoformat(params["now"])) as preimages:
            riverqueue.Client(driver).insert(args_of(params), opts)
        return {"sha256": driver.key and driver.key.hex(), "state_mask": None, "preimage": next(iter(preimages), None)}

    def on_insert(self, job):
        return job_object(self.client.insert(args_of(job), insert_opts(job.get("opts", {}))))

    def on_insert_many(self, _):
        lacks(True, "batch that returns its jobs")

    on_tx_insert_many = on_insert_many

    def on_tx_begin(self, params):
        if params["handle"] in self.transactions:
            raise Failure(REJECTED, "the handle is in use")
        connection = self.engine.connect()
        connection.begin()
        self.transactions[params["handle"]] = connection
        return {}

    def on_tx_insert(self, params):
        job = params["job"]
        opts = insert_opts(job.get("opts", {}))
        return job_object(self.client.insert_tx(self.connection(params), args_of(job), opts))

    def on_tx_commit(self, params):
        with self.connection(params) as connection:
            del self.transactions[params["handle"]]
            connection.commit()
        return {}

    def on_tx_rollback(self, params):
        with self.connection(params) as connection:
            del self.transactions[params["handle"]]
            connection.rollback()
        return {}

    def answer(self, request):
        method = getattr(self, f"on_{request['method']}", None)
        try:
            if method is None:
                raise Failure(METHOD_NOT_FOUND, "unknown method")
            return {"result": method(request["params"])}
        except Failure as failure:
            code, message = failure.code, str(failure)
        except Exception as error:  # noqa: BLE001 - the library's refusals have no common class
            code, message = REJECTED, str(error)
            if cause := getattr(error, "orig", None):
                code, message = DATABASE_ERROR, str(cause).strip()
                message += f" (SQLSTATE {cause.pgcode})" if getattr(cause, "pgcode", None) else ""
        return {"error": {"code": code, "message": message}}


def main():
    adapter = Adapter()
    for line in sys.stdin.buffer:
        request = json.loads(line)
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **adapter.answer(request)}), flush=True)


main()
