"""The real SDKs, unchanged, against a server on loopback."""

import asyncio
import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import anthropic
import openai
import pandas as pd
import pytest
from support.kernel import stored_receipts, stored_text
from support.models import KEY

import ubunye_core
from ubunye_core import OverBudgetError, UbunyeError

GPT, CLAUDE = "gpt-4o-mini", "claude-haiku-4-5"


def said(prompt):
    return [{"role": "user", "content": prompt}]


def chat(prompt="hi", model=GPT, **options):
    answer = openai.OpenAI().chat.completions.create(model=model, messages=said(prompt), **options)
    return answer if options.get("stream") else answer.choices[0].message.content


def chat_stream():
    chunks = chat(stream=True, stream_options={"include_usage": True})
    return "".join(chunk.choices[0].delta.content for chunk in chunks if chunk.choices)


def chat_raw():
    raw = openai.OpenAI().chat.completions.with_raw_response.create(model=GPT, messages=said("hi"))
    return raw.parse().choices[0].message.content


async def chat_async():
    async with openai.AsyncOpenAI() as client:
        answer = await client.chat.completions.create(model=GPT, messages=said("hi"))
    return answer.choices[0].message.content


async def responses_async_stream():
    async with openai.AsyncOpenAI() as client:
        events = await client.responses.create(model=GPT, input="hi", stream=True)
        return "".join([getattr(event, "delta", "") async for event in events])


def claude():
    answer = anthropic.Anthropic().messages.create(model=CLAUDE, max_tokens=9, messages=said("hi"))
    return answer.content[0].text


def claude_stream():
    with anthropic.Anthropic().messages.stream(
        model=CLAUDE, max_tokens=9, messages=said("hi")
    ) as s:
        return "".join(s.text_stream)


async def claude_async_stream():
    async with (
        anthropic.AsyncAnthropic() as client,
        client.messages.stream(model=CLAUDE, max_tokens=9, messages=said("hi")) as stream,
    ):
        return await stream.get_final_text()


def responses():
    return openai.OpenAI().responses.create(model=GPT, input="hi").output_text


WAYS = [chat, chat_stream, chat_raw, chat_async, responses, responses_async_stream]
WAYS += [claude, claude_stream, claude_async_stream]


@pytest.fixture
def run(model_server, monkeypatch):
    """Run `body` as a task. A replay has no key. Gives its result, and the receipt."""

    def run(body, mode="live", **settings):
        environment = model_server.addresses | model_server.keys | {"UBUNYE_LLM_MODE": mode}
        environment |= dict.fromkeys(model_server.keys, "") if mode == "replay" else {}
        environment |= {f"UBUNYE_LLM_{name.upper()}": str(v) for name, v in settings.items()}
        with monkeypatch.context() as patch:
            for variable in environment.items():
                patch.setenv(*variable)
            with ubunye_core.task("t") as task:
                result = body()
                result = asyncio.run(result) if asyncio.iscoroutine(result) else result
                task.output("out", pd.DataFrame({"said": [str(result)]}))
        return result, task.receipt

    return run


@pytest.mark.parametrize("way", WAYS)
def test_a_call_is_counted_priced_recorded_and_replayed_with_no_key_or_connection(
    run, model_server, way
):
    answer, recorded = run(way, "record")
    connections = model_server.connections
    again, replayed = run(way, "replay")
    assert answer == "reply 1: word word word"
    assert again == answer
    assert model_server.connections == connections

    price = [1, 5] if "claude" in way.__name__ else [0.15, 0.6]
    for receipt, source in ((recorded, "record"), (replayed, "replay")):
        (call,) = receipt.llm_calls
        assert call.source == source
        assert call.status == "ok"
        assert call.input_tokens == 10
        assert call.output_tokens == 3
        assert call.price_usd_per_mtok == price
        assert call.tokens_estimated is None
        # Four of Claude's ten come from its cache, at a tenth of the price.
        paid = 6.4 if "claude" in way.__name__ else 10
        assert call.cost_usd == pytest.approx((paid * price[0] + 3 * price[1]) / 1e6)
    assert [r.llm_budget["spent_usd"] for r in (recorded, replayed)] == [call.cost_usd, 0]
    assert not re.search(f"{KEY}|crumb|127.0.0.1|stainless", stored_text("model_answers"))
    assert "reply 1" not in stored_text(".ubunye/lineage")


def test_live_is_the_default_and_writes_no_answers(run):
    assert run(chat, mode="")[1].llm_calls[0].source == "live"
    assert not Path("model_answers").exists()


def test_the_hooks_go_with_the_task(run, model_server):
    clients = [sdk._base_client.SyncAPIClient for sdk in (openai, anthropic)]
    before = [client.request for client in clients]
    client = openai.OpenAI(api_key=KEY, base_url=model_server.addresses["OPENAI_BASE_URL"])
    run(lambda: client.chat.completions.create(model=GPT, messages=said("hi")))
    assert [client.request for client in clients] == before
    assert "send" not in vars(client._client)


def test_the_nth_identical_request_gets_the_nth_answer_and_no_more(run):
    def thrice():
        return [chat(prompt)[:7] for prompt in ("a", "b", "a", "a")]

    replies = [f"reply {n}" for n in (1, 2, 3, 4)]
    assert run(thrice, "record")[0] == replies
    assert run(thrice, "replay")[0] == replies
    with pytest.raises(UbunyeError, match="has 3 recorded answers, and is now made more often"):
        run(lambda: [chat("a") for _ in range(4)], "replay")


def test_threads_replay_their_own_answers_in_any_order(run):
    def in_threads(prompts):
        with ThreadPoolExecutor(8) as pool:
            return dict(zip(prompts, pool.map(chat, prompts), strict=True))

    prompts = list("abcdefghijklmnop")
    answers, receipt = run(lambda: in_threads(prompts), "record")
    assert len(receipt.llm_calls) == 16
    assert len(set(answers.values())) == 16
    assert run(lambda: in_threads(prompts[::-1]), "replay")[0] == answers


def test_one_prompt_in_several_threads_is_named_as_a_cause(run, model_server, cli):
    def twice():
        with ThreadPoolExecutor(2) as pool:
            return sorted(pool.map(chat, "aa")), len(stored_receipts("."))

    model_server.pause = 0.2
    run(twice, "record")
    model_server.requests.clear()
    run(twice, "record")
    assert "threads that sent one prompt" in cli("gate").out


def test_code_that_retries_a_missing_answer_for_ever_is_stopped(run):
    def stubborn():
        while True:
            with suppress(Exception):
                return chat()

    with pytest.raises(BaseException, match="No answer is recorded"):
        run(stubborn, "replay")
    assert "No answer is recorded" in stored_receipts(".")[-1]["error"]


def test_a_key_in_a_requests_body_is_not_recorded(run):
    source = {
        "authentication": {"key": "FAKE1"},
        "access_token": "FAKE2",
        "url": "https://u:FAKE3@h.invalid",
    }
    run(lambda: chat(extra_body={"data_sources": [source]}), "record")
    assert "data_sources" in stored_text("model_answers")
    assert "FAKE" not in stored_text("model_answers")


def test_the_same_answers_make_the_same_files(run, model_server):
    written = []
    for _ in range(2):
        model_server.requests.clear()
        run(lambda: [chat("é\n"), claude_stream()], "record")
        written.append({path: path.read_bytes() for path in Path("model_answers").rglob("*.json")})
    assert written[0] == written[1]
    assert len(written[0]) == 2
    assert '"content": "é\\n"' in stored_text("model_answers")


@pytest.mark.parametrize("way", [lambda: chat("another"), claude])
def test_a_changed_prompt_fails_the_run_even_if_it_is_caught(run, model_server, way):
    run(chat, "record")

    def careless():
        with suppress(Exception):
            way()

    with pytest.raises(
        UbunyeError, match="UBUNYE_LLM_MODE=record and a key, and commit model_answers/"
    ):
        run(careless, "replay")
    receipt = stored_receipts(".")[-1]
    assert receipt["status"] == "error"
    assert receipt["outputs"] == []
    assert len(model_server.requests) == 1


@pytest.mark.parametrize("way", [chat, chat_stream, claude, claude_async_stream])
def test_retries_count_once(run, model_server, way):
    model_server.statuses = [429, 500]
    answer, receipt = run(way, "record", max_calls=1)
    assert [c.status for c in receipt.llm_calls] == ["ok"]
    assert receipt.llm_budget["calls"] == 1
    assert answer == "reply 3: word word word"
    assert run(way, "replay")[0] == answer


def test_only_an_error_that_the_request_caused_is_recorded(run, model_server):
    def status():
        try:
            return chat()
        except openai.APIStatusError as error:
            return error.status_code

    answer = run(status, "record")[0]
    model_server.statuses = [401]
    assert [run(status, mode)[0] for mode in ("record", "replay")] == [401, answer]
    model_server.statuses = [400]
    assert [run(status, mode)[0] for mode in ("record", "replay")] == [400, 400]
    assert stored_receipts(".")[-1]["llm_calls"][0]["status"] == "error"
    assert KEY not in stored_text("model_answers")


def test_a_stream_with_no_count_is_estimated_and_never_free(run, model_server):
    model_server.words = 400
    (call,) = run(lambda: list(chat(stream=True)))[1].llm_calls
    assert call.output_tokens == 502
    assert call.tokens_estimated is True
    assert call.cost_usd > 0


def test_a_stream_that_was_left_early_is_not_replayed_as_if_whole(run, model_server):
    def first():
        with chat(stream=True) as chunks:
            return next(chunks).choices[0].delta.content

    model_server.pause, model_server.words = 0.05, 200
    assert [run(first, mode)[0] for mode in ("record", "replay")] == ["reply 1:"] * 2
    with pytest.raises(UbunyeError, match="only as far as the task read it"):
        run(lambda: list(chat(stream=True)), "replay")


def test_uploads_and_listings_replay_too(run, model_server):
    def body(sound=b"abc"):
        client = openai.OpenAI()
        heard = client.audio.transcriptions.create(model="whisper-1", file=("a.wav", sound))
        return heard.text, [model.id for model in client.models.list()]

    answer, receipt = run(body, "record")
    connections = model_server.connections
    assert run(body, "replay")[0] == answer
    assert model_server.connections == connections
    assert [call.model for call in receipt.llm_calls] == ["whisper-1", None]
    with pytest.raises(UbunyeError, match="No answer is recorded"):
        run(lambda: body(b"abd"), "replay")


@pytest.mark.parametrize(
    ("limit", "made"),
    [({"max_calls": 2}, 2), ({"max_calls": 0}, 0), ({"max_usd": 7}, 2), ({"max_seconds": 0.9}, 1)],
)
def test_a_limit_refuses_the_call_that_would_pass_it(run, model_server, limit, made):
    Path("prices.json").write_text(json.dumps({"own": [0, 1e6]}))
    model_server.pause = 0.5 if "max_seconds" in limit else 0
    (name,) = limit
    with pytest.raises(OverBudgetError, match=f"UBUNYE_LLM_{name.upper()} is"):
        run(
            lambda: [chat(model="own", max_tokens=3) for _ in range(9)],
            prices="prices.json",
            **limit,
        )
    budget = stored_receipts(".")[-1]["llm_budget"]
    assert len(model_server.requests) == made
    assert budget.items() >= (limit | {"calls": made, "refused": 1, "spent_usd": 3 * made}).items()


def test_calls_under_way_count_against_the_dollars(run, model_server, cli):
    Path("prices.json").write_text(json.dumps({"own": [0, 1e6]}))
    model_server.pause = 0.2

    def one(_):
        with suppress(OverBudgetError):
            return chat(model="own", max_tokens=3)

    def body():
        with ThreadPoolExecutor(8) as pool:
            return sum(map(bool, pool.map(one, range(8))))

    assert [run(body, prices="prices.json", max_usd=10)[0] for _ in range(2)] == [3, 3]
    assert "a limit refused 5 calls" in cli("gate").out


@pytest.mark.parametrize(
    ("mode", "settings", "phrase"),
    [
        ("reply", {}, "Use live, record or replay"),
        ("live", {"max_usd": "1,5"}, "UBUNYE_LLM_MAX_USD is '1,5'"),
        ("live", {"max_usd": 5}, "unheard-of has no price"),
        ("live", {"prices": "nowhere.json"}, "UBUNYE_LLM_PRICES cannot be read"),
    ],
)
def test_a_bad_setting_stops_the_call(run, model_server, mode, settings, phrase):
    with pytest.raises(UbunyeError, match=phrase):
        run(lambda: chat(model="unheard-of"), mode, **settings)
    assert model_server.requests == []


def test_an_answer_that_cannot_be_written_or_read_fails_the_run(run):
    Path("taken").touch()
    with pytest.raises(UbunyeError, match="An answer cannot be written to taken/"):
        run(chat, "record", store="taken")
    run(chat, "record")
    (file,) = Path("model_answers").rglob("*.json")
    file.write_text(file.read_text(), encoding="utf-16")
    assert run(chat, "replay")[0].startswith("reply 2")
    file.write_text("<<<<<<< HEAD")
    with pytest.raises(UbunyeError, match=f"{file.name} is unreadable"):
        run(chat, "replay")


def test_another_answer_is_named_as_the_cause_and_a_live_call_fails_require_replay(run, cli):
    run(chat)
    run(chat)
    gate = cli("gate", "--require-replay")
    assert gate.code == 1
    assert "  model answers\n" in gate.out
    assert "1 call went live" in gate.out


def on_bedrock(url, model):
    keys = {"aws_access_key": "a", "aws_secret_key": "b", "aws_region": "us-east-1"}
    client = anthropic.AnthropicBedrock(base_url=url, **keys)
    return client.messages.create(model=model, max_tokens=9, messages=said("hi"))


def on_vertex(url, model):
    client = anthropic.AnthropicVertex(
        base_url=url, region="global", project_id="p", access_token="a"
    )
    return client.messages.create(model=model, max_tokens=9, messages=said("hi"))


def on_azure(url, model):
    client = openai.AzureOpenAI(
        azure_endpoint=url, azure_deployment=model, api_version="1", api_key="a"
    )
    return client.chat.completions.create(model=GPT, messages=said("hi"))


@pytest.mark.parametrize(
    ("way", "model", "other"),
    [
        (
            on_bedrock,
            "anthropic.claude-haiku-4-5-20251001-v1:0",
            "anthropic.claude-sonnet-4-5-20250929-v1:0",
        ),
        (on_vertex, "claude-haiku-4-5@20251001", "claude-sonnet-4-5@20250929"),
        (on_azure, GPT, "gpt-4o"),
    ],
)
def test_a_model_that_is_named_in_the_path_is_in_the_key_and_the_receipt(
    run, model_server, way, model, other
):
    url = model_server.addresses["ANTHROPIC_BASE_URL"]
    (call,) = run(lambda: way(url, model), "record")[1].llm_calls
    assert call.model == model
    assert call.cost_usd > 0
    assert run(lambda: way(url, model), "replay")[1].llm_calls[0].source == "replay"
    with pytest.raises(UbunyeError, match="No answer is recorded"):
        run(lambda: way(url, other), "replay")


def in_background():
    client = openai.OpenAI()
    started = client.responses.create(model=GPT, input="hi", background=True)
    return [client.responses.retrieve(started.id).id for _ in range(3)]


def in_a_batch():
    client = anthropic.Anthropic()
    params = {"model": CLAUDE, "max_tokens": 9, "messages": said("hi")}
    batch = client.messages.batches.create(requests=[{"custom_id": "a", "params": params}])
    return len(list(client.messages.batches.results(batch.id)))


@pytest.mark.parametrize(
    ("way", "cost"), [(in_background, 0.15 + 0.6), (in_a_batch, 2 * (1 + 5) / 2)]
)
def test_deferred_work_is_priced_once_when_it_is_fetched_and_refused_under_a_limit(
    run, model_server, way, cost
):
    usage = {"input_tokens": 10**6, "output_tokens": 10**6}
    results = [
        {
            "custom_id": name,
            "result": {
                "type": "succeeded",
                "message": {"id": name, "model": CLAUDE, "usage": usage},
            },
        }
        for name in "ab"
    ]
    model_server.later = {
        "/v1/responses/r1": [{"id": "r1", "model": GPT, "usage": usage}],
        "/v1/messages/batches/r1": [{"id": "r1", "results_url": "/results"}],
        "/results": results,
    }
    receipt = run(way)[1]
    assert sum(call.cost_usd or 0 for call in receipt.llm_calls) == pytest.approx(cost)
    assert receipt.llm_budget["spent_usd"] == pytest.approx(cost)
    with pytest.raises(OverBudgetError, match="background or batch work"):
        run(way, max_usd=100)
    assert len(model_server.requests) == 1


@pytest.mark.parametrize(
    ("way", "usage", "micro_usd"),
    [
        (claude, {"cache_creation_input_tokens": 1000}, 6.4 + 1250 + 15),
        (
            claude,
            {
                "cache_creation_input_tokens": 1000,
                "cache_creation": {"ephemeral_1h_input_tokens": 1000},
            },
            6.4 + 2000 + 15,
        ),
        (chat, {"prompt_tokens": 1000, "prompt_tokens_details": {"cached_tokens": 1000}}, 75 + 1.8),
    ],
)
def test_cached_tokens_have_their_own_prices(run, model_server, way, usage, micro_usd):
    model_server.usage = usage
    assert run(way)[1].llm_calls[0].cost_usd == pytest.approx(micro_usd / 1e6)


def test_a_limit_counts_a_prompt_that_is_to_be_cached_at_the_price_of_that(run):
    def ask(**marks):
        block = {"type": "text", "text": "word " * 6000, **marks}
        anthropic.Anthropic().messages.create(model=CLAUDE, max_tokens=9, messages=said([block]))

    run(ask, max_usd=0.015)
    with pytest.raises(OverBudgetError):
        run(lambda: ask(cache_control={"type": "ephemeral", "ttl": "1h"}), max_usd=0.015)
