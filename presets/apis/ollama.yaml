# Ollama's own API, as the ollama package 0.6 types it.
version: 1

calls:
  - {methods: POST, paths: ["/**/api/chat", "/**/api/generate"], cost: tokens}
  - {methods: POST, paths: ["/**/api/embed", "/**/api/embeddings"], cost: input}
  - {methods: POST, paths: "/**/api/blobs/*", cost: upload}
  - {methods: POST, paths: "/**/api/show", cost: none}

guarded:
  # A model's name may hold any registry's host, and `copy` would give a model an allowed name.
  - paths: ["/**/api/pull", "/**/api/push", "/**/api/create", "/**/api/copy", "/**/api/delete",
            "/**/api/blobs/*"]
  - paths: ["/**/api/**/web_fetch", "/**/api/**/web_search", "/**/api/me", "/**/api/signout",
            "/**/api/user/**"]

client_tools: function

request:
  skip: [tools.function, messages.tool_calls, format]
  model: model
  tool: tools.type
  max_output: options.num_predict
  not_text: ["**.role", "**.images"]

reply:
  input: prompt_eval_count
  output: eval_count
  text: [response, thinking, message.content, message.thinking]

synthetic:
  - path_ends: [/api/chat, /api/generate]
    body: >
      {"model":"tower-synthetic","done":true,"response":"This is a synthetic reply from Tower.",
      "message":{"role":"assistant","content":"This is a synthetic reply from Tower."}}
  - {path_ends: /api/embed, body: '{"model":"tower-synthetic","embeddings":[[1,0,0]]}'}
  - {path_ends: /api/tags, body: '{"models":[{"name":"tower-synthetic"}]}'}
