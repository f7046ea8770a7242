# The Anthropic API, for its SDKs and Claude Code. The secret is an API key.
version: 1
url: https://api.anthropic.com
inject: {header: x-api-key}
usage: expected
api: [anthropic, openai]

env:
  ANTHROPIC_BASE_URL: "{base_url}"
  ANTHROPIC_API_KEY: "{token}"
  ANTHROPIC_AUTH_TOKEN: "{token}"
