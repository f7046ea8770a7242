# The Gemini API, for Google's Gen AI SDKs and the Gemini CLI. The secret is an API key.
version: 1
url: https://generativelanguage.googleapis.com
inject: {header: x-goog-api-key}
usage: expected
api: [gemini, gemini-interactions, openai]

env:
  GOOGLE_GEMINI_BASE_URL: "{base_url}"
  GEMINI_API_KEY: "{token}"
