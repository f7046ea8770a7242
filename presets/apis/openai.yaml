# OpenAI's API, as the openai package 7.82 types it, with what Azure, OpenRouter and other servers
# that speak it have added.
version: 1

calls:
  - methods: POST
    paths: ["/**/completions", "/**/responses", "/**/responses/compact", "/**/realtime"]
    cost: tokens
  - {methods: POST, paths: "/**/embeddings", cost: input}
  - {methods: POST, paths: "/**/uploads/*/parts", cost: upload}
  - {paths: ["/**/batches/*", "/**/batches/*/cancel"], cost: batch}
  - {methods: POST, paths: "/**/batches", cost: batch}
  # Some of these repeat the figures of a call that has been charged.
  - methods: POST
    paths: ["/**/responses/input_tokens", "/**/responses/*/cancel", "/**/files",
            "/**/chat/completions/chatcmpl*"]
    cost: none

guarded:
  # Keys, short-lived tokens and signing secrets.
  - paths: ["/**/client_secrets", "/**/realtime/sessions", "/**/realtime/transcription_sessions",
            "/**/realtimeapi/**", "/**/chatkit/**", "/**/organization/**", "/**/vaults/**",
            "/**/webhook_endpoints/**", "/**/keys/**", "/**/auth/**", "/**/oauth/**",
            "/**/byok/**", "/**/vault/**", "/**/observability/**"]
  # A call whose sound goes straight to a peer or a telephone.
  - paths: ["/**/realtime/**/calls/**", "/**/live/**"]
  # Hosted work, which has a network or a bill of its own.
  - paths: ["/**/agents/**", "/**/interns/**"]
  - methods: POST
    paths: ["/**/threads/**/runs/**", "/**/evals/**", "/**/fine_tuning/**", "/**/presets/**",
            "/**/files/import"]

client_tools: [function, custom, namespace, local_shell, apply_patch, computer,
               computer_use_preview]
# These may run at the provider, and open no URL. An MCP server is judged by its own.
harmless_tools: [file_search, code_interpreter, shell, image_generation, tool_search, mcp, clock,
                 programmatic_tool_calling, video_read, "openrouter:datetime"]
model_after: deployments
model_parameters: [model, deployment]
online_suffix: ":online"

request:
  inner: [body, session, response]
  skip: [tools.parameters, tools.output_schema, tools.function, tools.tools.parameters,
         input.tools.parameters, input.tools.tools.parameters, input.tools.input_schema,
         input.tools.*.definition.parameters, input.arguments, functions,
         response_format, text.format, metadata, client_metadata]
  model: [model, models, tools.model]
  url: ["**.image_url", "**.image_url.url", "**.file_url", "**.audio_url", "**.audio_url.url",
        "**.video_url", "**.video_url.url", "**.server_url", "**.callback_url", "**.content_url",
        "**.source.url", mcp_servers.url]
  url_or_base64: ["**.file_data", "**.input_audio.data"]
  tool: ["**.tools.type", "**.tools.*.definition.type"]
  named_tools:
    web_search: [web_search_options, "plugins.id=web"]
    web_fetch: "plugins.id=web-fetch"
    plugins: "plugins.id!=web|web-fetch|file-parser|response-healing|context-compression|moderation"
    container_network: "**.network_policy.type!=disabled"
    connector: ["**.connector_id", "**.tunnel_id"]
    data_sources: data_sources
    google_tools: "**.google.tools"
    stored_prompt: [prompt.id, preset]  # It may have any tool.
    batch_file: input_blob
  disarms:
    web_search: "**.tools.external_web_access=false"
  batch_file: "purpose!=assistants|user_data|vision"
  max_output: [max_tokens, max_completion_tokens, max_output_tokens]
  choices: [n, best_of]
  unseen: [previous_response_id, conversation, "**.file_id", "**.file_data",
           "input.type=item_reference"]
  not_text: ["**.type", "**.role", "**.id", "**.call_id", "**.encrypted_content", audio,
             encoding_format]
  turn: "type=response.create|response.steer"
  sound: "type=input_audio_buffer.append|input_audio_buffer.commit"

reply:
  inner: response
  input: [usage.input_tokens, usage.prompt_tokens]
  cached_input: [usage.input_tokens_details.cached_tokens, usage.input_token_details.cached_tokens,
                 usage.prompt_tokens_details.cached_tokens]
  output: [usage.output_tokens, usage.completion_tokens]
  text: [delta, choices.text, choices.delta.content, choices.delta.reasoning,
         choices.delta.reasoning_content, choices.delta.tool_calls.function.arguments]
  whole_text: [choices.message.content, choices.message.tool_calls.function.arguments,
               output.content.text, output.arguments, output.input]
  id: id
  deferred: "background=true"
  turn_end: "type=response.completed|response.incomplete|response.failed|response.done"
  error: "type=error|response.steer.failed|response.steer.pending"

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

  # Both are the vector [1, 0, 0]. The SDKs ask for base64 unless told otherwise.
  - path_ends: /embeddings
    field: encoding_format=base64
    body: >
      {"object":"list","model":"tower-synthetic",
      "data":[{"object":"embedding","index":0,"embedding":"AACAPwAAAAAAAAAA"}],
      "usage":{"prompt_tokens":0,"total_tokens":0}}

  - path_ends: /embeddings
    body: >
      {"object":"list","model":"tower-synthetic",
      "data":[{"object":"embedding","index":0,"embedding":[1,0,0]}],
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
