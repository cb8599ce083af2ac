"""Requests to real servers on loopback, under the guard."""

import socket
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import grpc
import pytest
from support.guarded import expect
from support.web import web_server

SET_UP = """
import socket, smtplib, urllib.request
import aiohttp, fsspec, httpx2 as httpx, pandas as pd, requests, trino
from fsspec.implementations.http import HTTPFileSystem
async def by_aiohttp(method):
    async with aiohttp.ClientSession() as session:
        await session.request(method, to)
async def by_httpx(method):
    await httpx.AsyncClient().request(method, to)
class Bucket(HTTPFileSystem):
    async def _rm_file(self, path):
        await (await self.set_session()).delete(path)
def port():
    return int(to.rpartition(":")[2])
def warehouse(sql):
    return trino.dbapi.connect("127.0.0.1", port(), "test").cursor().execute(sql).fetchall()
open("a.txt", "w").write("rows")
"""
REQUESTS = [
    "requests.request({!r}, to)",
    "urllib.request.urlopen(urllib.request.Request(to, method={!r}))",
    "httpx.request({!r}, to)",
    "asyncio.run(by_httpx({!r}))",
    "asyncio.run(by_aiohttp({!r}))",
]


@pytest.fixture
def server():
    with web_server() as started:
        yield started


def test_a_request_that_can_change_something_never_reaches_the_server(scratch, server):
    url, requests = server
    reads = [code.format("GET") for code in REQUESTS]
    reads += [
        "assert pd.read_csv(f'{to}/a.csv').n[0] == 7",
        "assert Bucket().cat(f'{to}/a.csv')",
        "assert warehouse('select n from orders') == [[7]]",
        "requests.post(f'{to}/v1/chat/completions', json={})",
    ]
    writes = [
        code.format(method) for code in REQUESTS for method in ("POST", "PUT", "PATCH", "DELETE")
    ]
    writes += [
        "Bucket().put('a.txt', f'{to}/a.txt')",
        "Bucket().rm(f'{to}/a.csv')",
        "warehouse('drop table orders')",
        "requests.post(f'{to}/v1/messages', json={})",
        "socket.create_connection(('127.0.0.1', port())).sendall(b'POST / HTTP/1.0\\r\\n\\r\\n')",
        "socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', ('127.0.0.1', port()))",
        "smtplib.SMTP('127.0.0.1', port(), timeout=1)",
    ]
    notes = expect(scratch, SET_UP, reads, writes, to=url)
    host = url.removeprefix("http://")
    assert notes[0] == ["host", host, "send a POST request to"]
    assert notes[-1] == ["host", host, "connect, with smtplib, to"]
    changing = [request for request in requests if not request.startswith(("GET", "HEAD"))]
    assert changing == ["POST /v1/statement", "POST /v1/chat/completions"]


def test_a_program_may_download_and_may_not_send(sandboxed, server):
    url, requests = server
    reads = ["sh(f'curl -sSLo a.json {to}')", "sh(f'curl -sX GET {to}')"]
    writes = [
        *(
            f"sh(f'curl -s {options} {{to}}')"
            for options in ("-X DELETE", "-XPUT", "-d a=1", "--json 1", "-T a.json")
        ),
        "subprocess.run(['bash', '-c', f'echo POST > /dev/tcp/{to[7:].replace(\":\", \"/\")}'])",
        "subprocess.run([sys.executable, '-I', '-c', f'import urllib.request as u; u.urlopen({to!r}, b\"\")'])",
    ]
    notes = expect(sandboxed, "", reads, writes, to=url)
    assert notes[0] == ["host", url.removeprefix("http://"), "connect, with curl, to"]
    assert requests == ["GET /", "GET /"]


@pytest.mark.parametrize("rule", ["127.0.0.1", "localhost:{port}", "{url}/hook"])
def test_allow_host_lets_requests_through_to_that_host_alone(sandboxed, server, rule):
    url, requests = server
    allowing = replace(sandboxed, allowed_hosts=[rule.format(url=url, port=url.rpartition(":")[2])])
    sends = ["urllib.request.urlopen(to, b'')", "sh(f'curl -sd a=1 {to}')"]
    with socket.create_server(("127.0.0.2", 0)) as other:
        elsewhere = [(code, f"http://127.0.0.2:{other.getsockname()[1]}") for code in sends]
        expect(allowing, "import urllib.request", sends, elsewhere, to=url)
    assert requests == ["POST /", "POST /"]


def test_a_server_that_the_run_started_takes_any_request(scratch):
    set_up = (
        "import http.server, threading, urllib.request\n"
        "class Handler(http.server.SimpleHTTPRequestHandler): do_POST = http.server.SimpleHTTPRequestHandler.do_GET\n"
        "own = http.server.HTTPServer(('127.0.0.1', 0), Handler)\n"
        "threading.Thread(target=own.serve_forever, daemon=True).start()\n"
        "url = f'http://127.0.0.1:{own.server_port}'"
    )
    sends = [
        "urllib.request.urlopen(url, b'')",
        *["sh(f'curl -sXPOST {url}')"] * scratch.is_sandboxed,
    ]
    expect(scratch, set_up, [*sends, "import multiprocessing as m; m.Manager().list([1])"])


def test_a_live_model_call_works_and_deleting_a_file_does_not(sandboxed, model_server):
    set_up = "import anthropic, openai\nask = dict(model='m', max_tokens=9, messages=[{'role': 'user', 'content': 'hi'}])"
    calls = [
        "openai.OpenAI().chat.completions.create(**ask)",
        "anthropic.Anthropic().messages.create(**ask)",
    ]
    deleting = ["openai.OpenAI(max_retries=0).files.delete('f')"]
    expect(sandboxed, set_up, calls, deleting, **model_server.addresses, **model_server.keys)
    assert model_server.connections == 2


def test_a_grpc_call_is_judged_by_its_name(sandboxed):
    heard = []

    class Service(grpc.GenericRpcHandler):
        def service(self, call):
            heard.append(call.method)
            return grpc.unary_unary_rpc_method_handler(lambda request, context: request)

    server = grpc.server(ThreadPoolExecutor(1), [Service()])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    set_up = "import grpc\ndef call(name): grpc.insecure_channel(to).unary_unary(f'/shop.Orders/{name}')(b'x', timeout=20)"
    try:
        expect(
            sandboxed, set_up, ["call('ListOrders')"], ["call('Publish')"], to=f"127.0.0.1:{port}"
        )
    finally:
        server.stop(0)
    assert heard == ["/shop.Orders/ListOrders"]
