# opencode, from opencode-ai.
version: 1
program: opencode

# It offers the models of each provider whose key variable is set, so only those with a key get one.
unset: [ANTHROPIC_API_KEY, ANTHROPIC_AUTH_TOKEN, OPENAI_API_KEY, GEMINI_API_KEY]
providers:
  - sets: ANTHROPIC_BASE_URL
    preset: anthropic
    env: {ANTHROPIC_BASE_URL: $ANTHROPIC_BASE_URL/v1, ANTHROPIC_API_KEY: "{token}"}
  - sets: OPENAI_BASE_URL
    preset: openai
    env: {OPENAI_BASE_URL: $OPENAI_BASE_URL, OPENAI_API_KEY: "{token}"}
  - sets: GOOGLE_GEMINI_BASE_URL
    preset: gemini
    env:
      GEMINI_API_KEY: "{token}"
      GOOGLE_GENERATIVE_AI_API_KEY: "{token}"
      OPENCODE_CONFIG_CONTENT: >-
        {"provider": {"google": {"options": {"baseURL": "$GOOGLE_GEMINI_BASE_URL/v1beta"}}}}

env:
  OPENCODE_DISABLE_AUTOUPDATE: "1"
  OPENCODE_DISABLE_MODELS_FETCH: "1"
  OPENCODE_DISABLE_LSP_DOWNLOAD: "1"
  OPENCODE_DISABLE_SHARE: "1"

settings:
  # It would take the variables of the `s3` and `github` presets for keys to models, and falls back
  # on a service of its own.
  - file: .config/opencode/opencode.json
    json: '{"disabled_providers": ["amazon-bedrock", "github-copilot", "github-models", "opencode"]}'
  # At each start it would fetch its library for plugins. Empty this file to let it.
  - file: .config/opencode/.npmrc
    text: |
      offline=true
