# The Anthropic API, for Claude Code on a Claude subscription. The secret is the long-lived token
# that `claude setup-token` prints.
version: 1
url: https://api.anthropic.com
inject: {header: Authorization, format: "Bearer {secret}"}
usage: expected

env:
  CLAUDE_CODE_OAUTH_TOKEN: "{token}"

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
