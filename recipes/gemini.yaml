# Gemini CLI, from @google/gemini-cli.
version: 1
program: gemini

providers:
  - sets: GOOGLE_GEMINI_BASE_URL
    preset: gemini
    env: {GOOGLE_GEMINI_BASE_URL: $GOOGLE_GEMINI_BASE_URL, GEMINI_API_KEY: "{token}"}

env:
  GEMINI_SANDBOX: "false"
  # As --skip-trust, without which it does not start headless. Each tool call is still confirmed.
  GEMINI_CLI_TRUST_WORKSPACE: "true"

settings:
  - file: .gemini/settings.json
    json: >
      {"security": {"auth": {"selectedType": "gemini-api-key"}},
       "privacy": {"usageStatisticsEnabled": false},
       "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false}}

unasked: [play.googleapis.com]
