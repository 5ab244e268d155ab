"""An identity provider on loopback, whose key server can be made to fail."""

import json
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jwt
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from twinstep.local.processes import LOOPBACK

STALL = "stall"
HTML = (200, b"<html>Down for maintenance</html>")
KEYS = {key_id: ec.generate_private_key(ec.SECP256R1()) for key_id in ("one", "two")}
PEM = KEYS["one"].public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)


def signed(key_id="one", **claims):
    usual = {"sub": "p1", "exp": int(time.time()) + 3600, "iss": "studio", "aud": "game"}
    return jwt.encode(usual | claims, KEYS.get(key_id, KEYS["one"]), "ES256", {"kid": key_id})


def key_set(*key_ids):
    to_jwk = jwt.algorithms.ECAlgorithm.to_jwk
    keys = [to_jwk(KEYS[each].public_key(), as_dict=True) | {"kid": each} for each in key_ids]
    return 200, json.dumps({"keys": keys}).encode()


class KeyServer(ThreadingHTTPServer):
    """Set `answer` to a status and a body, or to STALL."""

    def __init__(self):
        super().__init__((LOOPBACK, 0), _Handler)
        self.url = f"http://{LOOPBACK}:{self.server_port}/keys"
        self.answer, self.fetches, self.closing = key_set("one"), 0, threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01]).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.fetches += 1
        if self.server.answer == STALL:
            self.server.closing.wait(60)
            return
        status, body = self.server.answer
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass
