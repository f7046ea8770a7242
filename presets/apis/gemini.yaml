# The Gemini API, as @google/genai 3.12 types it. Interactions are in a file of their own.
version: 1

calls:
  - methods: POST
    paths: ["/**/*:generateContent", "/**/*:streamGenerateContent", "/**/*:generateAnswer",
            "/**/*.BidiGenerateContent*"]
    cost: tokens
  - methods: POST
    paths: ["/**/*:embedContent", "/**/*:batchEmbedContents", "/**/cachedContents"]
    cost: input
  - methods: POST
    paths: ["/**/*:batchGenerateContent", "/**/*:asyncBatchEmbedContent"]
    cost: batch
  - {methods: GET, paths: "/**/batches/*", cost: batch}
  - {methods: POST, paths: ["/**/*:countTokens", "/**/batches/*:cancel"], cost: none}
  - paths: ["/**/upload/*/files", "/**/upload/*/fileSearchStores/*:uploadToFileSearchStore"]
    cost: upload

guarded:
  # Short-lived tokens, stored credentials and signing secrets.
  - paths: ["/**/auth_tokens/**", "/**/authTokens/**", "/**/credentials/**", "/**/webhooks/**"]
  # Hosted agents, and files that are fetched from a bucket.
  - paths: ["/**/agents/**", "/**/environments/**", "/**/triggers/**", "/**/files:register"]
  # Requests inside a request, and the same calls in gRPC's form.
  - paths: ["/batch/**", "/$rpc/**", "/google.*/**"]

client_tools: [function_declarations, computer_use]
# These run at the provider, and open no URL. An MCP server is judged by its own.
harmless_tools: [google_search, google_search_retrieval, google_maps, code_execution, file_search,
                 mcp_servers]
stored_urls: ["files/*", "https://generativelanguage.googleapis.com/*/files/*"]
model_after: [models, tunedModels, dynamic]
most_output: 65536

request:
  inner: [setup, generateContentRequest, requests, batch.inputConfig.requests.requests.request]
  skip: [contents.parts.functionCall.args, contents.parts.functionResponse.response,
         contents.parts.toolCall.args, contents.parts.toolResponse.response,
         clientContent.turns.parts.functionCall.args,
         clientContent.turns.parts.functionResponse.response,
         toolResponse.functionResponses.response, tools.functionDeclarations,
         generationConfig.responseSchema, generationConfig.responseJsonSchema]
  model: [model, batch.model]
  url: ["**.fileUri", "**.gcsUri", "**.video.uri", "**.streamableHttpTransport.url",
        "**.webhookConfig.uris"]
  tool_key: "**.tools.*"
  named_tools:
    batch_file: batch.inputConfig.fileName  # Any uploaded file will do, and none is read.
  max_output: generationConfig.maxOutputTokens
  choices: generationConfig.candidateCount
  unseen: [cachedContent, "**.inlineData", clientContent]
  not_text: ["**.role", "**.data", "**.mimeType", "**.thoughtSignature", "**.taskType"]
  turn: ["clientContent.turnComplete=true", toolResponse]
  sound: realtimeInput

reply:
  input:
    - usageMetadata.promptTokenCount
    - response.inlinedResponses.inlinedResponses.response.usageMetadata.promptTokenCount
    - metadata.output.inlinedResponses.inlinedResponses.response.usageMetadata.promptTokenCount
  more_input: usageMetadata.toolUsePromptTokenCount
  cached_input: usageMetadata.cachedContentTokenCount
  output:
    - usageMetadata.candidatesTokenCount
    - usageMetadata.responseTokenCount
    - response.inlinedResponses.inlinedResponses.response.usageMetadata.candidatesTokenCount
    - metadata.output.inlinedResponses.inlinedResponses.response.usageMetadata.candidatesTokenCount
  more_output:
    - usageMetadata.thoughtsTokenCount
    - response.inlinedResponses.inlinedResponses.response.usageMetadata.thoughtsTokenCount
    - metadata.output.inlinedResponses.inlinedResponses.response.usageMetadata.thoughtsTokenCount
  text: [candidates.content.parts.text, serverContent.modelTurn.parts.text]
  id: name

synthetic:
  - path_ends: ":streamGenerateContent"
    query: alt=sse
    events:
      - data: &answer >-
          {"candidates":[{"index":0,"finishReason":"STOP",
          "content":{"role":"model","parts":[{"text":"This is a synthetic reply from Tower."}]}}],
          "modelVersion":"tower-synthetic",
          "usageMetadata":{"promptTokenCount":0,"candidatesTokenCount":0,"totalTokenCount":0}}

  - path_ends: ":streamGenerateContent"
    body: >
      [{"candidates":[{"index":0,"finishReason":"STOP",
      "content":{"role":"model","parts":[{"text":"This is a synthetic reply from Tower."}]}}],
      "modelVersion":"tower-synthetic",
      "usageMetadata":{"promptTokenCount":0,"candidatesTokenCount":0,"totalTokenCount":0}}]

  - path_ends: ":generateContent"
    body: *answer

  - path_ends: /interactions
    stream: true
    events:
      - data: >-
          {"event_type":"interaction.created",
          "interaction":{"id":"synthetic","status":"in_progress","model":"tower-synthetic"}}
      - data: '{"event_type":"step.start","index":0,"step":{"type":"model_output"}}'
      - data: >-
          {"event_type":"step.delta","index":0,
          "delta":{"type":"text","text":"This is a synthetic reply from Tower."}}
      - data: '{"event_type":"step.stop","index":0}'
      - data: >-
          {"event_type":"interaction.completed",
          "interaction":{"id":"synthetic","status":"completed","model":"tower-synthetic",
          "usage":{"total_input_tokens":0,"total_output_tokens":0,"total_tokens":0}}}

  - path_ends: /interactions
    body: >
      {"id":"synthetic","status":"completed","model":"tower-synthetic",
      "steps":[{"type":"model_output",
      "content":[{"type":"text","text":"This is a synthetic reply from Tower."}]}],
      "usage":{"total_input_tokens":0,"total_output_tokens":0,"total_tokens":0}}

  - path_ends: ":countTokens"
    body: '{"totalTokens":0}'

  - path_ends: ":embedContent"
    body: '{"embedding":{"values":[1,0,0]}}'

  - path_ends: ":batchEmbedContents"
    body: '{"embeddings":[{"values":[1,0,0]}]}'

  - path_ends: /models
    body: '{"models":[{"name":"models/tower-synthetic","displayName":"Tower synthetic"}]}'
