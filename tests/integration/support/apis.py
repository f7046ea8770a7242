"""Just enough of each provider's API for its real SDK. Each lives under /NAME on one server."""

import base64
import gzip
import hashlib
import json
import struct

TEXT = "Hello from upstream"


def events(exchange, *items):
    """Sends server-sent events, each named by its `type` where it has one."""
    def encode(item):
        if isinstance(item, str):
            return f"data: {item}\n\n".encode()
        name = f"event: {item['type']}\n" if "type" in item else ""
        return f"{name}data: {json.dumps(item)}\n\n".encode()
    exchange.stream(map(encode, items), headers={"Content-Type": "text/event-stream"})


def wants_stream(exchange):
    return json.loads(exchange.seen.body).get("stream")


def answer(value, **options):
    return lambda exchange: exchange.reply(value, **options)


def openai_chat(exchange):
    usage = {"prompt_tokens": 11, "completion_tokens": 12}
    message = {"role": "assistant", "content": TEXT}
    if not wants_stream(exchange):
        # Compressed although nobody asked, as some front ends do.
        body = json.dumps({"choices": [{"message": message}], "usage": usage}).encode()
        return exchange.reply(gzip.compress(body), headers={"Content-Type": "application/json",
                                                            "Content-Encoding": "gzip"})
    events(exchange,
           {"id": "c", "choices": [{"index": 0, "delta": message}], "usage": None},
           {"id": "c", "choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]},
           {"id": "c", "choices": [], "usage": usage}, "[DONE]")


def openai_response(exchange):
    done = {"object": "response", "usage": {"input_tokens": 13, "output_tokens": 14},
            "output": [{"type": "message", "content": [{"type": "output_text", "text": TEXT}]}]}
    if not wants_stream(exchange):
        return exchange.reply(done)
    events(exchange, {"type": "response.created", "response": {"output": []}},
           {"type": "response.completed", "response": done})


def anthropic_message(exchange):
    message = {"type": "message", "role": "assistant", "content": [{"type": "text", "text": TEXT}],
               "usage": {"input_tokens": 21, "output_tokens": 22}}
    if not wants_stream(exchange):
        return exchange.reply(message)
    opening = {**message, "content": [], "usage": {"input_tokens": 21, "output_tokens": 1}}
    events(exchange,
           {"type": "message_start", "message": opening},
           {"type": "content_block_start", "index": 0, "content_block": message["content"][0]},
           {"type": "content_block_stop", "index": 0},
           {"type": "message_delta", "delta": {}, "usage": {"output_tokens": 22}},
           {"type": "message_stop"})


GEMINI_CONTENT = {"candidates": [{"content": {"parts": [{"text": TEXT}]}}],
                  "usageMetadata": {"promptTokenCount": 31, "candidatesTokenCount": 32}}


def gemini_upload(exchange):
    if "upload_id" in exchange.seen.target:
        return exchange.reply({"file": {"name": "files/1"}},
                              headers={"X-Goog-Upload-Status": "final"})
    url = f"{exchange.server.url}{exchange.seen.target}?upload_id=1"
    exchange.reply({}, headers={"X-Goog-Upload-URL": url})


def stripe_customers(exchange):
    if exchange.seen.method == "POST":
        return exchange.reply({"id": "cus_1"})
    first = "starting_after" not in exchange.seen.target
    exchange.reply({"object": "list", "data": [{"id": "cus_1" if first else "cus_2"}],
                    "has_more": first})


def github_issues(exchange):
    if "page=2" in exchange.seen.target:
        return exchange.reply([{"number": 2}])
    url = f"{exchange.server.url}{exchange.seen.target}?page=2"
    exchange.reply([{"number": 1}], headers={"Link": f'<{url}>; rel="next", <{url}>; rel="last"'})


def s3_object(exchange):
    exchange.reply(TEXT.encode() if exchange.seen.method == "GET" else b"")


def s3_compressed_object(exchange):
    stored = gzip.compress(TEXT.encode())
    checksum = base64.b64encode(hashlib.sha256(stored).digest()).decode()
    exchange.reply(stored, headers={"Content-Encoding": "gzip", "x-amz-checksum-sha256": checksum})


def gemini_live(exchange):
    """Answers the session's first message, and closes. All frames are short."""
    key = exchange.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
    accept = base64.b64encode(hashlib.sha1(key.encode()).digest())
    exchange.wfile.write(b"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\n"
                         b"Upgrade: websocket\r\nSec-WebSocket-Accept: %s\r\n\r\n" % accept)
    exchange.rfile.read1(4096)
    for message in ({"setupComplete": {}},
                    {"serverContent": {"modelTurn": {"parts": [{"text": TEXT}]}}},
                    {"usageMetadata": {"promptTokenCount": 33, "responseTokenCount": 34}}):
        payload = json.dumps(message).encode()
        exchange.wfile.write(bytes([0x81, len(payload)]) + payload)
    exchange.wfile.write(b"\x88\0")
    exchange.rfile.read1(4096)
    exchange.close_connection = True


ROUTES = {
    "/openai/v1/chat/completions": openai_chat,
    "/openai/v1/responses": openai_response,
    "/openai/v1/embeddings": answer({
        "data": [{"embedding": base64.b64encode(struct.pack("<2f", 0.5, 2)).decode()}],
        "usage": {"prompt_tokens": 15}}),
    "/openai/v1/models": answer({"data": [{"id": "m"}]}),
    "/openai/v1/files": answer({"id": "file-1"}),
    "/anthropic/v1/messages": anthropic_message,
    "/anthropic/v1/messages/count_tokens": answer({"input_tokens": 23}),
    "/anthropic/v1/models": answer({"data": [{"id": "m"}], "has_more": False}),
    "/gemini/v1beta/models/m:generateContent": answer(GEMINI_CONTENT),
    "/gemini/v1beta/models/m:streamGenerateContent": lambda each: events(each, GEMINI_CONTENT),
    "/gemini/upload/v1beta/files": gemini_upload,
    "/gemini/ws/google.ai.generativelanguage.v1beta.GenerativeService.BidiGenerateContent":
        gemini_live,
    "/stripe/v1/customers": stripe_customers,
    "/github/repos/acme/site/contents/dir%2Fa%20b.txt": answer({"name": "a b.txt"}),
    "/github/repos/acme/site/issues": github_issues,
    "/github/repos/acme/old": answer({}, status=301,
                                     headers={"Location": "/github/repositories/1"}),
    "/github/repositories/1": answer({"name": "site"}),
    "/s3/bucket/a//b%20c": s3_object,
    "/s3/bucket/packed": s3_compressed_object,
    "/s3/bucket/": answer(b"<ListBucketResult><KeyCount>1</KeyCount></ListBucketResult>"),
}
