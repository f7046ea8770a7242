# The Anthropic API, for its SDKs and Claude Code. The secret is an API key.
version: 1
url: https://api.anthropic.com
inject: {header: x-api-key}
usage: expected

env:
  ANTHROPIC_BASE_URL: "{base_url}"
  ANTHROPIC_API_KEY: "{token}"
  ANTHROPIC_AUTH_TOKEN: "{token}"

synthetic:
  - path_ends: /messages
    stream: true
    events:
      - event: message_start
        data: >-
          {"type":"message_start","message":{"id":"msg_synthetic","type":"message",
          "role":"assistant","model":"tower-synthetic","content":[],"stop_reason":null,
          "stop_sequence":null,"usage":{"input_tokens":0,"output_tokens":0}}}
      - event: content_block_start
        data: '{"type":"content_block_start","index":0,"content_block":{"type":"text","text":""}}'
      - event: content_block_delta
        data: >-
          {"type":"content_block_delta","index":0,
          "delta":{"type":"text_delta","text":"This is a synthetic reply from Tower."}}
      - event: content_block_stop
        data: '{"type":"content_block_stop","index":0}'
      - event: message_delta
        data: >-
          {"type":"message_delta","delta":{"stop_reason":"end_turn","stop_sequence":null},
          "usage":{"output_tokens":0}}
      - event: message_stop
        data: '{"type":"message_stop"}'

  - path_ends: /messages
    body: >
      {"id":"msg_synthetic","type":"message","role":"assistant","model":"tower-synthetic",
      "content":[{"type":"text","text":"This is a synthetic reply from Tower."}],
      "stop_reason":"end_turn","stop_sequence":null,"usage":{"input_tokens":0,"output_tokens":0}}

  - path_ends: /messages/count_tokens
    body: '{"input_tokens":0}'

  - path_ends: /models
    body: >
      {"data":[{"type":"model","id":"tower-synthetic","display_name":"Tower synthetic",
      "created_at":"1970-01-01T00:00:00Z"}],
      "has_more":false,"first_id":"tower-synthetic","last_id":"tower-synthetic"}

  - method: GET
    path_ends: [/files, /batches]
    body: '{"data":[],"has_more":false,"first_id":null,"last_id":null}'
