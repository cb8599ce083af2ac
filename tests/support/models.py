"""A server on loopback that speaks as OpenAI and Anthropic do, for their real SDKs to call."""

import gzip
import json
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "sk-test-0123456789abcdefghij"


class ModelServer(ThreadingHTTPServer):
    """It answers `reply N:` and `words` words. A word is a token, and a prompt is ten."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.requests, self.statuses, self.connections = [], [], 0
        # What a GET finds, by its path: a document, or the lines of a file.
        self.later, self.usage = {}, {}
        self.words, self.pause, self.lock = 3, 0, threading.Lock()
        url = f"http://127.0.0.1:{self.server_port}"
        self.addresses = {"OPENAI_BASE_URL": f"{url}/v1", "ANTHROPIC_BASE_URL": url}
        self.keys = {"OPENAI_API_KEY": KEY, "ANTHROPIC_API_KEY": KEY}
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def verify_request(self, request, address):
        self.connections += 1
        return True


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_GET(self):
        if self.path in self.server.later:
            return self._send(200, *self.server.later[self.path])
        return self._send(200, {"object": "list", "data": [{"id": "small", "object": "model"}]})

    def do_POST(self):
        raw, server = self.rfile.read(int(self.headers["content-length"])), self.server
        if "audio" in self.path:
            return self._send(200, {"text": f"{len(raw)} bytes"})
        asked = json.loads(raw)
        with server.lock:
            server.requests.append(asked)
            number, status = len(server.requests), (server.statuses or [200]).pop(0)
        time.sleep(server.pause)
        if status != 200:
            return self._send(status, {"error": {"type": "error", "message": f"no, {KEY}"}})
        parts = [f"reply {number}:", *[" word"] * server.words]
        if asked.get("background") or self.path.endswith("batches"):
            return self._send(200, {"id": "r1", "status": "queued", "usage": None})
        # Bedrock and Vertex have the model in the path, and answer as Anthropic does.
        form = _FORMS.get(self.path.partition("?")[0].rpartition("/")[2], _messages)
        whole, events = form({"model": self.path} | asked, parts, server.words)
        whole["usage"] |= server.usage
        return self._stream(events) if asked.get("stream") else self._send(200, whole)

    def _send(self, status, *lines):
        body = gzip.compress("\n".join(map(json.dumps, lines)).encode())
        self.send_response(status)
        headers = {"content-type": "application/json", "content-encoding": "gzip"}
        headers |= {"content-length": len(body), "retry-after-ms": 1, "set-cookie": "id=crumb"}
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)

    def _stream(self, events):
        self.send_response(200)
        self.send_header("content-type", "text/event-stream; charset=utf-8")
        self.end_headers()
        with suppress(ConnectionError):
            for event in events:
                name = f"event: {event['type']}\n" if "type" in event else ""
                data = event if isinstance(event, str) else json.dumps(event)
                self.wfile.write(f"{name}data: {data}\n\n".encode())
                time.sleep(self.server.pause)


def _chat(asked, parts, words):
    head = {"id": "c1", "created": 1, "model": asked["model"]}
    usage = {"prompt_tokens": 10, "completion_tokens": words, "total_tokens": 10 + words}
    message = {"role": "assistant", "content": "".join(parts)}
    choice = {"index": 0, "message": message, "finish_reason": "stop"}
    chunks = [head | {"choices": [{"index": 0, "delta": {"content": part}}]} for part in parts]
    chunks += [head | {"choices": [], "usage": usage}] * ("stream_options" in asked)
    return head | {"choices": [choice], "usage": usage}, [*chunks, "[DONE]"]


def _responses(asked, parts, words):
    text = {"type": "output_text", "text": "".join(parts), "annotations": []}
    output = [{"type": "message", "id": "m1", "role": "assistant", "content": [text]}]
    whole = {"id": "r1", "output": output, "usage": {"input_tokens": 10, "output_tokens": words}}
    deltas = [{"type": "response.output_text.delta", "delta": part} for part in parts]
    return whole, [*deltas, {"type": "response.completed", "response": whole}]


def _messages(asked, parts, words):
    usage = {"input_tokens": 6, "cache_read_input_tokens": 4, "output_tokens": 1}
    head = {"id": "m1", "type": "message", "role": "assistant", "model": asked["model"]}
    events = [
        {"type": "message_start", "message": head | {"content": [], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        *(
            {
                "type": "content_block_delta",
                "index": 0,
                "delta": {"type": "text_delta", "text": part},
            }
            for part in parts
        ),
        {"type": "content_block_stop", "index": 0},
        {
            "type": "message_delta",
            "delta": {"stop_reason": "end_turn"},
            "usage": {"output_tokens": words},
        },
        {"type": "message_stop"},
    ]
    content = [{"type": "text", "text": "".join(parts)}]
    return head | {"content": content, "usage": usage | {"output_tokens": words}}, events


_FORMS = {"completions": _chat, "responses": _responses, "messages": _messages}
