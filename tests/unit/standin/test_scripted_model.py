"""The scripted model, as the providers' own SDKs see it."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import anthropic
import httpx
import openai
import pytest

from bot.demo.model.server import ScriptedModel
from bot.demo.model.steps import after, call, edit, finish, http_error, raw, say

TASK = {"role": "user", "content": "Fix the greeting"}
CALLED = {
    "role": "assistant",
    "tool_calls": [{"id": "c1", "type": "function", "function": {"name": "t", "arguments": "{}"}}],
}
ANSWERED = {"role": "tool", "tool_call_id": "c1", "content": '{"status": "blocked"}'}


@pytest.fixture
def model():
    with ScriptedModel() as model:
        yield model


def chat(model, *messages):
    body = {"model": "scripted", "messages": messages}
    return httpx.post(f"{model.url}/v1/chat/completions", json=body, verify=False)


def test_the_openai_sdk_reads_plain_and_streamed_replies(model):
    settings = model.environment("openai")
    client = openai.OpenAI(base_url=settings["OPENAI_BASE_URL"], api_key=settings["OPENAI_API_KEY"])
    model.will(*[[say("Looking."), call("read_file", path="a.py"), finish("Done")]] * 2)
    tools = [{"type": "function", "function": {"name": "read_file"}}]

    plain = client.chat.completions.create(model="scripted", messages=[TASK], tools=tools)
    with client.chat.completions.stream(model="scripted", messages=[TASK]) as stream:
        streamed = stream.get_final_completion()

    for reply in (plain, streamed):
        message = reply.choices[0].message
        calls = [(c.function.name, json.loads(c.function.arguments)) for c in message.tool_calls]
        assert message.content == "Looking."
        assert calls == [("read_file", {"path": "a.py"}), ("finish", {"summary": "Done"})]
        assert reply.usage.prompt_tokens > 0
    assert settings["DRAFTHAND_MODEL"] == "openai-chat:scripted"
    assert model.requests[0].tools == ("read_file",)


def test_the_anthropic_sdk_reads_plain_and_streamed_replies(model):
    settings = model.environment("anthropic")
    client = anthropic.Anthropic(
        base_url=settings["ANTHROPIC_BASE_URL"], api_key=settings["ANTHROPIC_API_KEY"]
    )
    model.will(edit("a.py", "x", "y"), [say("Fixed."), finish("Done")])
    common = {"model": "scripted", "max_tokens": 100, "system": "Be brief"}

    (used,) = client.messages.create(messages=[TASK], **common).content
    result = {"type": "tool_result", "tool_use_id": used.id, "content": '{"applied": true}'}
    history = [TASK, {"role": "assistant", "content": [used]}, {**TASK, "content": [result]}]
    with client.messages.stream(messages=history, **common) as stream:
        said, finished = stream.get_final_message().content

    assert used.input == {"mode": "apply", "edits": [{"path": "a.py", "old": "x", "new": "y"}]}
    assert (said.text, finished.input) == ("Fixed.", {"summary": "Done"})
    assert model.requests[1].results == [{"applied": True}]
    assert model.requests[1].text == 'Be brief\nFix the greeting\n{"applied": true}'


def test_errors_and_malformed_replies_are_sent_as_scripted(model):
    model.will(http_error(429, "Slow down", retry_after=7), raw('{"choices": ['))

    limited, broken = chat(model, TASK), chat(model, TASK)

    assert (limited.status_code, limited.headers["retry-after"]) == (429, "7")
    assert limited.json()["error"]["message"] == "Slow down"
    assert (broken.status_code, broken.text) == (200, '{"choices": [')
    assert model.errors == []


def test_what_a_provider_would_refuse_and_an_exhausted_script_are_recorded(model):
    model.will(lambda request: request.results[5])
    histories = [TASK, CALLED], [TASK, CALLED, TASK, ANSWERED], [TASK, ANSWERED], [TASK], [TASK]

    assert [chat(model, *history).status_code for history in histories] == [400] * 5
    assert model.errors == [
        "Tool calls without a result: c1",
        "Tool calls without a result: c1",
        "Tool results without a preceding tool call: c1",
        "The script's function raised IndexError('list index out of range').",
        "The script has no step for turn 0.",
    ]


def test_a_rule_answers_from_the_request_alone(model):
    model.always(lambda request: say(f"{request.turn} {request.results}"))
    model.reports_usage = False

    replies = [chat(model, *history).json() for history in ([TASK, CALLED, ANSWERED], [TASK])]

    said = [reply["choices"][0]["message"]["content"] for reply in replies]
    assert said == ["1 [{'status': 'blocked'}]", "0 []"]
    assert "usage" not in replies[0]


def test_a_waiting_step_holds_its_own_request_only(model):
    released = threading.Event()
    model.will(after(released, say("late")), after(0.01, say("early")))

    with ThreadPoolExecutor() as pool:
        pending = pool.submit(chat, model, TASK)
        model.wait_for_requests(1)
        assert "early" in chat(model, TASK).text
        assert not pending.done()
        released.set()
        assert "late" in pending.result().text
