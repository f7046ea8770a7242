# The OpenAI API, for its SDKs and Codex. The secret is an API key.
version: 1
url: https://api.openai.com
inject: {header: Authorization, format: "Bearer {secret}"}
usage: expected
api: openai

env:
  OPENAI_BASE_URL: "{base_url}/v1"
  OPENAI_API_KEY: "{token}"
