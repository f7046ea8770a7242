# Anthropic's Messages API, as @anthropic-ai/sdk 1.25 types it.
version: 1

calls:
  - {methods: POST, paths: "/**/messages", cost: tokens}
  - {methods: POST, paths: "/**/messages/batches", cost: batch}
  - {methods: GET, paths: "/**/messages/batches/*/results", cost: batch}
  - methods: POST
    paths: ["/**/messages/count_tokens", "/**/messages/batches/*/cancel", "/**/files"]
    cost: none
  - {methods: [GET, DELETE], paths: "/**/messages/batches/**", cost: none}

guarded:
  # Keys, tokens, signing secrets and signed links. The last is where Claude Code gets a key.
  - paths: ["/**/organizations/**", "/**/tunnels/**", "/**/user_profiles/**",
            "/**/vaults/**", "/**/environments/**", "/**/oauth/**"]
  # Hosted agents have a network and a bill of their own.
  - paths: ["/**/agents/**", "/**/sessions/**", "/**/deployments/**", "/**/dreams/**"]

client_tools: [custom, bash, text_editor, computer, computer_toolset, browser_toolset, memory,
               memory_toolset]
# These run at the provider, and open no URL. An MCP server is judged by its own.
harmless_tools: [web_search, code_execution, advisor, wait, tool_search_tool_bm25,
                 tool_search_tool_regex, mcp_toolset]

request:
  inner: requests.params
  skip: [messages.content.input, tools.input_schema, tools.input_examples, output_config.format,
         output_format, messages.content.tool.definition.input_schema]
  model: [model, fallbacks, fallbacks.model, tools.model, "**.tool.definition.model"]
  url: ["**.source.url", "**.mcp_servers.url"]
  tool: [tools.type, fallbacks.tools.type, "**.tool.definition.type"]
  max_output: max_tokens
  unseen: ["**.source.type=base64|file", container, fallbacks, resumption.token]
  not_text: ["**.type", "**.role", "**.id", "**.tool_use_id", "**.data", "**.signature",
             "**.encrypted_content", "**.media_type", "**.custom_id"]

reply:
  inner: [message, result.message]
  # The figures at the top leave compaction out. The iterations hold all.
  input: [usage.input_tokens, usage.iterations.input_tokens]
  more_input: [usage.cache_creation_input_tokens, usage.iterations.cache_creation_input_tokens]
  cache_reads: [usage.cache_read_input_tokens, usage.iterations.cache_read_input_tokens]
  output: [usage.output_tokens, usage.iterations.output_tokens]
  text: [delta.text, delta.thinking, delta.partial_json, content.text, content.thinking]
  id: id
  link: [results_url, data.results_url]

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
