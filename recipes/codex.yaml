# Codex, from @openai/codex.
version: 1
program: codex

providers:
  - sets: OPENAI_BASE_URL
    preset: openai
    env: {OPENAI_API_KEY: "{token}"}
    arguments:
      - --config=web_search=cached  # Live, it opens pages from OpenAI's side, which is refused.
      - --config=model_provider=tower
      - '--config=model_providers.tower={name="OpenAI", base_url="$OPENAI_BASE_URL", env_key="OPENAI_API_KEY"}'

settings:
  - file: .codex/config.toml
    text: |
      sandbox_mode = "danger-full-access"
      check_for_update_on_startup = false

      [analytics]
      enabled = false

      [feedback]
      enabled = false

unasked: [github.com, api.github.com, raw.githubusercontent.com, chatgpt.com, "*.chatgpt.com"]
