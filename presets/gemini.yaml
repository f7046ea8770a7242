# The Gemini API, for Google's Gen AI SDKs and the Gemini CLI. The secret is an API key.
version: 1
url: https://generativelanguage.googleapis.com
inject: {header: x-goog-api-key}
usage: expected

env:
  GOOGLE_GEMINI_BASE_URL: "{base_url}"
  GEMINI_API_KEY: "{token}"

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

  - path_ends: ":countTokens"
    body: '{"totalTokens":0}'

  - path_ends: ":embedContent"
    body: '{"embedding":{"values":[1,0,0]}}'

  - path_ends: ":batchEmbedContents"
    body: '{"embeddings":[{"values":[1,0,0]}]}'

  - path_ends: /models
    body: '{"models":[{"name":"models/tower-synthetic","displayName":"Tower synthetic"}]}'
