"""OpenAI's chat completions on the wire."""

import json
import secrets
import time
from collections.abc import Iterator, Sequence
from typing import Any

from bot.demo.model.requests import Message, ModelRequest, text_of
from bot.demo.model.steps import Call, HttpError, Part, Say


class OpenAIFormat:
    path = "/v1/chat/completions"

    def read(self, body: dict[str, Any]) -> ModelRequest:
        tools = tuple(tool["function"]["name"] for tool in body.get("tools", ()))
        return ModelRequest("openai", body, tools, tuple(map(_message, body["messages"])))

    def reply(
        self, model: str, parts: Sequence[Part], tokens: tuple[int, int] | None
    ) -> dict[str, Any]:
        calls = [_tool_call(part) for part in parts if isinstance(part, Call)]
        texts = [part.text for part in parts if isinstance(part, Say)]
        message: dict[str, Any] = {"role": "assistant", "content": "".join(texts) or None}
        if calls:
            message["tool_calls"] = calls
        reason = "tool_calls" if calls else "stop"
        reply: dict[str, Any] = {
            "id": f"chatcmpl-{secrets.token_hex(8)}",
            "object": "chat.completion",
            "created": int(time.time()),
            "model": model,
            "choices": [{"index": 0, "message": message, "finish_reason": reason}],
        }
        if tokens:
            reply["usage"] = {
                "prompt_tokens": tokens[0],
                "completion_tokens": tokens[1],
                "total_tokens": sum(tokens),
            }
        return reply

    def stream(self, reply: dict[str, Any]) -> Iterator[str]:
        (choice,) = reply["choices"]
        delta = choice["message"]
        for index, tool_call in enumerate(delta.get("tool_calls", ())):
            tool_call["index"] = index
        chunk = {**reply, "object": "chat.completion.chunk", "usage": None}
        pieces: tuple[dict[str, Any], ...] = (
            {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]},
            {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]},
            {"choices": [], "usage": reply.get("usage")},
        )
        for fields in pieces:
            yield f"data: {json.dumps(chunk | fields)}\n\n"
        yield "data: [DONE]\n\n"

    def error(self, error: HttpError) -> dict[str, Any]:
        kind = "server_error" if error.status >= 500 else "invalid_request_error"
        return {"error": {"message": error.message, "type": error.code or kind, "code": error.code}}


def _message(message: dict[str, Any]) -> Message:
    text = text_of(message.get("content"))
    if message["role"] == "tool":
        return Message("tool", "", results=((message["tool_call_id"], text),))
    call_ids = tuple(tool_call["id"] for tool_call in message.get("tool_calls") or ())
    return Message(message["role"], text, call_ids)


def _tool_call(call: Call) -> dict[str, Any]:
    function = {"name": call.name, "arguments": json.dumps(call.arguments)}
    return {"id": f"call_{secrets.token_hex(8)}", "type": "function", "function": function}
