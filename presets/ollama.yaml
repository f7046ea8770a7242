# Ollama on this host. It speaks its own API, OpenAI's and Anthropic's, and takes no key.
version: 1
url: http://127.0.0.1:11434
private: true
usage: expected
api: [ollama, openai, anthropic]

env:
  OLLAMA_HOST: "{base_url}"
  OLLAMA_API_KEY: "{token}"
