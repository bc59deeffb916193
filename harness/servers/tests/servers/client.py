"""A plain client of all three servers. It runs each command that it is sent, and says what came of it."""

import json
import os
import socket
import struct
import sys
from urllib.parse import urlsplit


class Client:
    def __init__(self, url):
        self.socket = socket.socket()
        self.socket.connect((url.hostname, url.port))
        self.input = self.socket.makefile("rb")
        self.log_in(url.username, url.password)

    def line(self):
        line = self.input.readline()
        if not line:
            raise ConnectionResetError
        return line.decode().strip()


class Postgres(Client):
    def log_in(self, user, password):
        self.socket.sendall(struct.pack("!ii", 8, 80877103))
        if self.input.read(1) != b"N":
            raise ConnectionResetError
        self.send((b"", struct.pack("!i", 3 << 16) + f"user\0{user}\0database\0lockstride\0\0".encode()))
        self.send((b"p", password.encode() + b"\0"))
        self.answer()

    def send(self, *messages):
        self.socket.sendall(b"".join(tag + struct.pack("!i", len(body) + 4) + body for tag, body in messages))

    def answer(self):
        said = ""
        while header := self.input.read(5):
            tag, body = header[:1], self.input.read(struct.unpack("!i", header[1:])[0] - 4)
            if tag == b"Z":
                return said
            if tag == b"E":
                said = next(field[1:] for field in body.decode().split("\0") if field.startswith("C"))
                if b"FATAL" in body:
                    raise PermissionError(said)
            elif tag in b"CD" and not said:
                said = (body[6:] if tag == b"D" else body[:-1]).decode()
        raise ConnectionResetError

    def run(self, sql):
        self.send((b"P", b"\0" + sql.encode() + bytes(3)), (b"B", bytes(8)), (b"E", bytes(5)), (b"S", b""))
        return self.answer()


class Redis(Client):
    def log_in(self, _, password):
        if (said := self.run(f"AUTH {password}")) != "+OK":
            raise PermissionError(said.split()[0])

    def value(self):
        line = self.line()
        if line.startswith("*"):
            return " ".join(self.value() for _ in range(int(line[1:])))
        return self.line() if line.startswith("$") and line != "$-1" else line

    def run(self, command):
        words = command.split()
        self.socket.sendall((f"*{len(words)}\r\n" + "".join(f"${len(word)}\r\n{word}\r\n" for word in words)).encode())
        return self.value()


class Nats(Client):
    def log_in(self, user, password):
        self.server = json.loads(self.line()[5:])["server_name"]
        login = json.dumps({"user": user, "pass": password, "verbose": False})
        self.socket.sendall(f"CONNECT {login}\r\nSUB reply 1\r\nPING\r\n".encode())
        if (said := self.line()) != "PONG":
            raise PermissionError(said)

    def run(self, command):
        if command == "server":
            self.run("$JS.API.INFO")
            return self.server
        subject, _, payload = command.partition(" ")
        self.socket.sendall(f"PUB {subject} reply {len(payload)}\r\n{payload}\r\n".encode())
        while not self.line().startswith("MSG"):
            self.socket.sendall(b"PONG\r\n")
        reply = json.loads(self.line())
        return json.dumps(reply.get("error") or reply.get("seq") or "done")


def main():
    client = None
    for line in sys.stdin:
        order = json.loads(line)["params"]
        url = urlsplit(order["url"] or os.environ["URL"])
        try:
            if client is None or order["url"]:
                client = {"postgres": Postgres, "redis": Redis, "nats": Nats}[url.scheme](url)
            said = client.run(order["text"])
        except PermissionError as refusal:
            client, said = None, str(refusal)
        except ConnectionError:
            client, said = None, "no connection"
        print(json.dumps({"jsonrpc": "2.0", "method": "say", "params": said}), flush=True)


main()
