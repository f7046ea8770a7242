"""A scripted model behind the APIs of Anthropic, OpenAI and Gemini. Told "run `COMMAND`", it calls
the agent's shell tool, and answers FINISHED once it has the result. Told anything else, it answers
with the number of commands that the conversation holds."""

import itertools
import json
import re

from support import websocket
from support.apis import events

FINISHED = "The command has finished"
ORDER = re.compile(r"\brun `(echo [^`]+)`")
QUESTION = "what did we do"

numbers = itertools.count(1)


def texts(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, (list, dict)):
        for each in value.values() if isinstance(value, dict) else value:
            yield from texts(each)


def next_step(turns, is_result, may_call):
    """Gives (command, None) or (None, text)."""
    orders = {order for text in texts(turns) for order in ORDER.findall(text)}
    for turn in reversed(turns if may_call else []):
        text = "\n".join(texts(turn))
        if QUESTION in text:
            return None, f"Commands so far: {len(orders)}"
        if is_result(turn):
            return None, FINISHED
        if order := ORDER.search(text):
            return order[1], None
    return None, "A title"


def anthropic(exchange, request):
    tool = next((each["name"] for each in request.get("tools", [])
                 if each["name"].lower() == "bash"), None)
    command, text = next_step(request["messages"], lambda turn: "tool_result" in texts(turn), tool)
    if command:
        block = {"type": "tool_use", "id": f"toolu_{len(request['messages'])}", "name": tool,
                 "input": {}}
        delta = {"type": "input_json_delta",
                 "partial_json": json.dumps({"command": command, "description": "As told"})}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": text}
    usage = {"input_tokens": 10, "output_tokens": 5}
    message = {"id": f"msg_{len(exchange.server.requests)}", "type": "message", "role": "assistant",
               "model": request["model"], "content": [], "usage": usage}
    if not request.get("stream"):
        return exchange.reply({**message, "content": [{"type": "text", "text": text}],
                               "stop_reason": "end_turn"})
    events(exchange, {"type": "message_start", "message": message},
           {"type": "content_block_start", "index": 0, "content_block": block},
           {"type": "content_block_delta", "index": 0, "delta": delta},
           {"type": "content_block_stop", "index": 0},
           {"type": "message_delta", "usage": usage,
            "delta": {"stop_reason": "tool_use" if command else "end_turn"}},
           {"type": "message_stop"})


def openai_events(request):
    offered = set(texts([request.get("tools"), request["input"]]))
    tool = next((name for name in ("exec_command", "bash", "exec") if name in offered), None)
    command, text = next_step(request["input"],
                              lambda turn: turn.get("type", "").endswith("call_output"), tool)
    number = next(numbers)
    item = {"id": f"item_{number}", "status": "completed"}
    call = {"call_id": f"call_{number}", "name": tool}
    if not command:
        item |= {"type": "message", "role": "assistant",
                 "content": [{"type": "output_text", "text": text, "annotations": []}]}
    elif tool == "exec":
        script = f"text(await tools.exec_command({json.dumps({'cmd': command})}))"
        item |= {"type": "custom_tool_call", "input": script, **call}
    else:
        arguments = {"command": command, "description": "As told"} if tool == "bash" else {
            "cmd": command}
        item |= {"type": "function_call", "arguments": json.dumps(arguments), **call}
    response = {"id": f"resp_{number}", "created_at": 0, "model": request["model"]}
    usage = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}
    deltas = [{"type": "response.output_text.delta", "item_id": item["id"], "delta": text}]
    return [{"type": "response.created", "response": response},
            {"type": "response.output_item.added", "output_index": 0,
             "item": {**item, "content": []} if text else item},
            *(deltas if text else []),
            {"type": "response.output_item.done", "output_index": 0, "item": item},
            {"type": "response.completed", "response": {**response, "usage": usage}}]


def openai(exchange, request):
    events(exchange, *openai_events(request))


def openai_over_websocket(exchange):
    """Each turn has only what is new since the last."""
    conversation = []

    def answer(request):
        conversation.extend(request["input"])
        replies = openai_events(request | {"input": conversation})
        return replies if request.get("generate", True) else [replies[0], replies[-1]]
    websocket.serve(answer)(exchange)


def gemini(exchange, request):
    offered = set(texts(request.get("tools")))
    tool = next((name for name in ("run_shell_command", "bash") if name in offered), None)
    command, text = next_step(request["contents"],
                              lambda turn: any("functionResponse" in p for p in turn["parts"]),
                              tool)
    if request.get("generationConfig", {}).get("responseMimeType") == "application/json":
        text = json.dumps({"complexity_reasoning": "Easy", "complexity_score": 1})  # Its router.
    arguments = {"command": command, "description": "As told"}
    part = {"functionCall": {"name": tool, "args": arguments}} if command else {"text": text}
    reply = {"candidates": [{"content": {"role": "model", "parts": [part]},
                             "finishReason": "STOP"}],
             "usageMetadata": {"promptTokenCount": 10, "candidatesTokenCount": 5}}
    if "alt=sse" in exchange.seen.target:
        return events(exchange, reply)
    exchange.reply(reply)


def serve_model(exchange):
    """A Provider's fallback."""
    path = exchange.seen.target.partition("?")[0]
    if "Upgrade" in exchange.headers:
        return openai_over_websocket(exchange)
    for ending, api in ("/messages", anthropic), ("/responses", openai), ("enerateContent", gemini):
        if path.endswith(ending):
            return api(exchange, json.loads(exchange.seen.body))
    exchange.reply({}, status=404)
