SETUP = "import asyncio, openai\nclient = openai.AsyncOpenAI()"
ASK = """
async def ask(n, turns=asyncio.Semaphore(1)):
    async with turns:
        await asyncio.sleep(0.01)
        return await client.chat.completions.create(model="m", messages=[{"role": "user", "content": str(n)}])
"""


def test_a_miss_stops_run_all_and_the_rest_of_a_gather_never_goes_live(new_kernel, model_server):
    kernel = new_kernel(**model_server.addresses)
    kernel.ok("%env UBUNYE_LLM_MODE=replay")
    kernel.ok(SETUP + ASK)
    caught = "%%ubunye_task t\ntry: await ask(0)\nexcept Exception: out = src"
    failed, later = kernel.run_all(caught, "print(1)")
    assert failed.ename == "ReplayError"
    assert later.status == "aborted"
    assert (
        kernel.run("%%ubunye_task t\nawait asyncio.gather(*map(ask, range(9)))").ename
        == "ReplayError"
    )
    kernel.ok("await asyncio.sleep(0.5)")
    assert model_server.connections == 0


def test_a_cell_that_imports_the_sdk_itself_is_recorded(new_kernel, model_server):
    kernel = new_kernel(**model_server.addresses, **model_server.keys)
    assert (
        "2 model calls (live)"
        in kernel.task(f"{SETUP}{ASK}await asyncio.gather(ask(1), ask(2));").card
    )
