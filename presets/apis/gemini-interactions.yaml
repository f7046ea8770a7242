# Interactions in the Gemini API, as @google/genai 3.12 types them.
version: 1

calls:
  - {methods: POST, paths: "/**/interactions", cost: tokens}
  - {paths: ["/**/interactions/*", "/**/interactions/*/cancel"], cost: none}

client_tools: [function, computer_use]
harmless_tools: [google_search, google_maps, code_execution, file_search, tool_search, mcp_server]
stored_urls: ["files/*", "https://generativelanguage.googleapis.com/*/files/*"]
most_output: 65536

request:
  skip: [tools.parameters, input.arguments, input.content.arguments, response_format]
  model: model
  url: ["**.uri", "**.gcs_uri", "**.tools.url", "**.webhook_config.uris"]
  tool: "**.tools.type"
  named_tools:
    agent: [agent, environment]  # A hosted agent browses, and an environment has a network.
  max_output: generation_config.max_output_tokens
  unseen: [previous_interaction_id, cached_content, "**.data"]
  not_text: ["**.type", "**.role", "**.id", "**.data", "**.mime_type", "**.signature"]

reply:
  inner: interaction
  input: usage.total_input_tokens
  more_input: usage.total_tool_use_tokens
  cached_input: usage.total_cached_tokens
  output: usage.total_output_tokens
  more_output: usage.total_thought_tokens
  text: delta.text
  whole_text: [outputs.text, steps.content.text]
  id: id
  deferred: "status=in_progress|queued"
