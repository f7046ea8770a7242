# The OpenAI API, for its SDKs and Codex. The secret is an API key.
version: 1
url: https://api.openai.com
inject: {header: Authorization, format: "Bearer {secret}"}
usage: expected

env:
  OPENAI_BASE_URL: "{base_url}/v1"
  OPENAI_API_KEY: "{token}"

synthetic:
  - path_ends: /chat/completions
    stream: true
    events:
      - data: >-
          {"id":"chatcmpl-synthetic","object":"chat.completion.chunk","created":0,
          "model":"tower-synthetic","choices":[{"index":0,"finish_reason":null,
          "delta":{"role":"assistant","content":"This is a synthetic reply from Tower."}}]}
      - data: >-
          {"id":"chatcmpl-synthetic","object":"chat.completion.chunk","created":0,
          "model":"tower-synthetic","choices":[{"index":0,"finish_reason":"stop","delta":{}}],
          "usage":{"prompt_tokens":0,"completion_tokens":0,"total_tokens":0}}
      - data: "[DONE]"

  - path_ends: /chat/completions
    body: >
      {"id":"chatcmpl-synthetic","object":"chat.completion","created":0,"model":"tower-synthetic",
      "choices":[{"index":0,"finish_reason":"stop","logprobs":null,
      "message":{"role":"assistant","content":"This is a synthetic reply from Tower.",
      "refusal":null}}],
      "usage":{"prompt_tokens":0,"completion_tokens":0,"total_tokens":0}}

  - path_ends: /responses
    stream: true
    events:
      - event: response.created
        data: >-
          {"type":"response.created","sequence_number":0,
          "response":{"id":"resp_synthetic","object":"response","created_at":0,
          "model":"tower-synthetic","status":"in_progress","output":[]}}
      - event: response.output_item.added
        data: >-
          {"type":"response.output_item.added","sequence_number":1,"output_index":0,
          "item":{"id":"msg_synthetic","type":"message","role":"assistant",
          "status":"in_progress","content":[]}}
      - event: response.content_part.added
        data: >-
          {"type":"response.content_part.added","sequence_number":2,"item_id":"msg_synthetic",
          "output_index":0,"content_index":0,
          "part":{"type":"output_text","text":"","annotations":[]}}
      - event: response.output_text.delta
        data: >-
          {"type":"response.output_text.delta","sequence_number":3,"item_id":"msg_synthetic",
          "output_index":0,"content_index":0,"logprobs":[],
          "delta":"This is a synthetic reply from Tower."}
      - event: response.output_text.done
        data: >-
          {"type":"response.output_text.done","sequence_number":4,"item_id":"msg_synthetic",
          "output_index":0,"content_index":0,"logprobs":[],
          "text":"This is a synthetic reply from Tower."}
      - event: response.content_part.done
        data: >-
          {"type":"response.content_part.done","sequence_number":5,"item_id":"msg_synthetic",
          "output_index":0,"content_index":0,
          "part":{"type":"output_text","text":"This is a synthetic reply from Tower.",
          "annotations":[]}}
      - event: response.output_item.done
        data: >-
          {"type":"response.output_item.done","sequence_number":6,"output_index":0,
          "item":{"id":"msg_synthetic","type":"message","role":"assistant","status":"completed",
          "content":[{"type":"output_text","text":"This is a synthetic reply from Tower.",
          "annotations":[]}]}}
      - event: response.completed
        data: >-
          {"type":"response.completed","sequence_number":7,
          "response":{"id":"resp_synthetic","object":"response","created_at":0,
          "model":"tower-synthetic","status":"completed",
          "output":[{"id":"msg_synthetic","type":"message","role":"assistant","status":"completed",
          "content":[{"type":"output_text","text":"This is a synthetic reply from Tower.",
          "annotations":[]}]}],
          "usage":{"input_tokens":0,"input_tokens_details":{"cached_tokens":0},"output_tokens":0,
          "output_tokens_details":{"reasoning_tokens":0},"total_tokens":0}}}

  - path_ends: /responses
    body: >
      {"id":"resp_synthetic","object":"response","created_at":0,"model":"tower-synthetic",
      "status":"completed","error":null,"incomplete_details":null,
      "parallel_tool_calls":true,"tool_choice":"auto","tools":[],
      "output":[{"id":"msg_synthetic","type":"message","role":"assistant","status":"completed",
      "content":[{"type":"output_text","text":"This is a synthetic reply from Tower.",
      "annotations":[]}]}],
      "usage":{"input_tokens":0,"input_tokens_details":{"cached_tokens":0},"output_tokens":0,
      "output_tokens_details":{"reasoning_tokens":0},"total_tokens":0}}

  # The SDKs ask for base64 unless told otherwise. This is the vector [1, 0, 0].
  - path_ends: /embeddings
    body: >
      {"object":"list","model":"tower-synthetic",
      "data":[{"object":"embedding","index":0,"embedding":"AACAPwAAAAAAAAAA"}],
      "usage":{"prompt_tokens":0,"total_tokens":0}}

  - path_ends: /models
    body: >
      {"object":"list",
      "data":[{"id":"tower-synthetic","object":"model","created":0,"owned_by":"tower"}]}

  - method: GET
    path_ends: [/files, /batches]
    body: '{"object":"list","data":[],"has_more":false}'

  - method: POST
    path_ends: /files
    body: >
      {"id":"file-synthetic","object":"file","bytes":0,"created_at":0,"filename":"synthetic",
      "purpose":"user_data","status":"processed"}
