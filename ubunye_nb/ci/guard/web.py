"""Requests over HTTP, gRPC and FTP. Those that can change something are refused."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from ubunye_core.runtime.patching import Call, wrap

from .bounds import Bounds
from .calls import Arguments, arguments_of, around, before, first_of, is_called_from
from .databases import check_unseen_query, checked_statement
from .hosts import Address, is_allowed, refuse_host
from .imports import Patch
from .sockets import checked_call, is_checked
from .stale import check_object, check_request
from .uploads import divert_put

_READING_METHODS = ("GET", "HEAD", "OPTIONS", "PROPFIND")
# Routes that take a POST and change nothing: models, searches, file listings and signing in.
_READING_ROUTES = re.compile(
    r"(/(chat/completions|v1/completions|embeddings|rerank|api/(chat|generate|embed|show)"
    r"|_m?search|_count|paths-info/[^/]+|token)"
    r"|:(\w*[gG]enerateContent|\w*[eE]mbedContents?|countTokens|\w*[pP]redict))/?$"
)
# To any other client, a POST to /messages may send one.
_MODEL_SDKS = ("openai._base_client", "anthropic._base_client")
_MODEL_ROUTES = re.compile(
    r"/(completions|responses|messages|moderations|count_tokens|input_tokens|invoke[\w-]*"
    r"|(audio|images)/\w+)$"
)
_SIGNING_IN = ("google.auth.transport", "botocore.credentials")
# AWS and gRPC services name each operation after what it does.
_READING_OPERATION = re.compile(
    r"(Batch|Stream)?(Get|Head|List|Describe|Select|Query|Scan|Search|Read|Lookup|Count|Check)"
    r"|AssumeRole|Create(Read)?Session|CreateToken|SplitReadStream|RunQuery|InvokeModel|Converse"
    r"|InvokeEndpoint|(Stream)?GenerateContent|(Batch)?EmbedContent|Predict"
)
_SQL_OPERATIONS = {"StartQueryExecution": "QueryString", "ExecuteStatement": "Sql"}
_FTP_WRITES = re.compile(r"(?i)(STO[RU]|APPE|DELE|RNFR|X?MKD|X?RMD|SITE|MFMT)\b")


def _check_request(bounds: Bounds, method: str, address: Address, path: str) -> None:
    path = path.partition("?")[0]
    is_reading = method.upper() in _READING_METHODS or (
        method.upper() != "DELETE"
        and (
            _READING_ROUTES.search(path)
            or (_MODEL_ROUTES.search(path) and is_called_from(_MODEL_SDKS))
            or is_called_from(_SIGNING_IN)
        )
    )
    if not is_checked(bounds):
        check_request(bounds, address.host, path)
    if not (is_reading or is_checked(bounds) or is_allowed(bounds, address)):
        refuse_host(bounds, address, f"send a {method.upper()} request to")


def _check_url(bounds: Bounds, method: str, url: object) -> None:
    parts = urlsplit(str(url))
    port = parts.port or (80 if parts.scheme in ("http", "ws") else 443)
    _check_request(bounds, method, Address(parts.hostname or "", port), parts.path)


def _http_client(module: Any, bounds: Bounds) -> None:
    """Check `http.client`, through which urllib, requests and botocore all send."""

    def check(arguments: Arguments) -> None:
        connection, method, url = arguments["self"], arguments["method"], arguments["url"] or "/"
        # Through a proxy, the host is that of the URL or of the tunnel.
        if not url.startswith("/") and "://" in url:
            _check_url(bounds, method, url)
        elif connection._tunnel_host:
            address = Address(connection._tunnel_host, connection._tunnel_port)
            _check_request(bounds, method, address, url)
        else:
            _check_request(bounds, method, Address(connection.host, connection.port), url)

    before(module.HTTPConnection, ["putrequest"], check)


def _httpx(module: Any, bounds: Bounds) -> None:
    def sending(arguments: Arguments) -> Any:
        _check_url(bounds, arguments["request"].method, arguments["request"].url)
        return checked_call(bounds)

    around(module.HTTPTransport, ["handle_request"], sending)
    around(module.AsyncHTTPTransport, ["handle_async_request"], sending)


def _aiohttp(module: Any, bounds: Bounds) -> None:
    def sending(arguments: Arguments) -> Any:
        is_upgrade = "upgrade" in map(str.lower, dict(arguments.get("headers") or {}))
        url = arguments["self"]._build_url(arguments["str_or_url"])
        _check_url(bounds, "WebSocket" if is_upgrade else arguments["method"], url)
        return checked_call(bounds)

    around(module.ClientSession, ["_request"], sending)


def _curl_cffi(module: Any, bounds: Bounds) -> None:
    def check(arguments: Arguments) -> None:
        _check_url(bounds, arguments["method"], arguments["url"])

    for session in (module.Session, module.AsyncSession):
        before(session, ["request"], check)


def _botocore(client: str, module: Any, bounds: Bounds) -> None:
    def calling(call: Call) -> Any:
        arguments = arguments_of(call)
        operation, params = arguments["operation_name"], arguments["api_params"]
        service = arguments["self"].meta.service_model.service_name
        if sql := params.get(_SQL_OPERATIONS.get(operation)):
            check_unseen_query(bounds, service, sql)
            return checked_statement(bounds, sql, f"a {service} database")
        if _READING_OPERATION.match(operation):
            if service == "s3" and "Object" in operation:
                name = f"{params.get('Bucket')}/{params.get('Key', params.get('Prefix', ''))}"
                check_object(bounds, name, is_prefix="Key" not in params)
            return checked_call(bounds)
        is_put = operation == "PutObject" and client == "BaseClient"
        if service == "s3" and not (is_put and divert_put(bounds, call, arguments["self"], params)):
            bounds.refuse(f"s3://{params.get('Bucket')}/{params.get('Key', '')}")
        return nullcontext()  # it is judged as the POST that it is

    wrap(getattr(module, client), "_make_api_call", calling)


def _grpc(module: Any, bounds: Bounds) -> None:
    """Check each gRPC call by its method's name. `spark` checks Spark Connect's plans."""

    def note_address(arguments: Arguments) -> None:
        arguments[0]._ubunye_address = Address.parse(arguments["target"].rpartition("///")[2])

    @contextmanager
    def note_route(call: Call) -> Iterator[None]:
        yield
        # A stub makes one of these for each of its methods, whether or not it is used.
        method = call.kwargs.get("method") or call.args[1]
        call.result._ubunye_route = (call.args[0]._ubunye_address, method)

    def check(arguments: Arguments) -> None:
        address, method = arguments[0]._ubunye_route
        name = method.rpartition("/")[2]
        is_harmless = method.startswith("/spark.connect.") or _READING_OPERATION.match(name)
        if not (is_harmless or is_checked(bounds) or is_allowed(bounds, address)):
            refuse_host(bounds, address, f"send the gRPC call {name} to")

    before(module.Channel, ["__init__"], note_address)
    for kind in ("unary_unary", "unary_stream", "stream_unary", "stream_stream"):
        wrap(module.Channel, kind, note_route)
    for name, member in list(vars(module).items()):
        if name.endswith("MultiCallable") and name != "_BaseMultiCallable":
            before(member, {"__call__", "with_call", "future"} & vars(member).keys(), check)


def _ftp(module: Any, bounds: Bounds) -> None:
    def check(arguments: Arguments) -> None:
        address = Address(arguments["self"].host, arguments["self"].port)
        command = _FTP_WRITES.match(arguments["line"])
        if command and not is_allowed(bounds, address):
            refuse_host(bounds, address, f"send the FTP command {command[0]} to")

    before(module.FTP, ["putcmd"], check)


def _bigquery(module: Any, bounds: Bounds) -> None:
    """Check BigQuery's client, which sends SQL by POST and is no DB-API driver."""

    def querying(arguments: Arguments) -> Any:
        target = f"a database, with {module.__name__}"
        if getattr(arguments.get("job_config"), "destination", None):
            bounds.refuse(target)
        check_unseen_query(bounds, "BigQuery", sql := first_of(arguments, "query", 1))
        return checked_statement(bounds, sql, target)

    around(module.Client, ["query", "query_and_wait"], querying)


WEB_PATCHES: dict[str, Patch] = {
    "http.client": _http_client,
    "httpx._transports.default": _httpx,
    "httpx2._transports.default": _httpx,
    "aiohttp.client": _aiohttp,
    "curl_cffi.requests.session": _curl_cffi,
    "botocore.client": partial(_botocore, "BaseClient"),
    "aiobotocore.client": partial(_botocore, "AioBaseClient"),
    "grpc._channel": _grpc,
    "grpc.aio._channel": _grpc,
    "ftplib": _ftp,
    "google.cloud.bigquery.client": _bigquery,
}


def _refuse_live_models(module: Any, bounds: Bounds) -> None:
    """Refuse a model call outside a task during a replay. A task's calls never get this far."""

    def check(arguments: Arguments) -> None:
        is_sdks = "x-stainless-lang" in arguments["request"].headers
        if is_sdks and os.environ.get("UBUNYE_LLM_MODE", "").strip().lower() == "replay":
            bounds.journal.note("model")
            raise PermissionError("The gate refused a live model call.")

    for client in (module.Client, module.AsyncClient):
        before(client, ["_send_single_request"], check)


MODEL_PATCHES = dict.fromkeys(("httpx._client", "httpx2._client"), _refuse_live_models)
