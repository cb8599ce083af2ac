"""An HTTP server on loopback that notes each request."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# Also what a Trino server answers to a query that has ended.
ANSWER = {
    "id": "q",
    "infoUri": "",
    "stats": {"state": "FINISHED"},
    "columns": [
        {"name": "n", "type": "integer", "typeSignature": {"rawType": "integer", "arguments": []}}
    ],
    "data": [[7]],
}


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.requests.append(f"{self.command} {self.path}")
        body = b"n\n7\n" if ".csv" in self.path else json.dumps(ANSWER).encode()
        self.send_response(200)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def log_message(self, *ignored):
        pass


@contextmanager
def web_server():
    """Yields its URL, and the list of requests that it has had."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", server.requests
        finally:
            server.shutdown()
