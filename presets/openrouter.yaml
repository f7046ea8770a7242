# OpenRouter, which speaks OpenAI's API and Anthropic's. The secret is an API key.
version: 1
url: https://openrouter.ai/api
inject: {header: Authorization, format: "Bearer {secret}"}
usage: expected
api: [openai, anthropic]

env:
  OPENROUTER_BASE_URL: "{base_url}/v1"
  OPENROUTER_API_KEY: "{token}"
