# Claude Code, from @anthropic-ai/claude-code.
version: 1
program: claude

# It warns if two of its key variables are set, and has each new ANTHROPIC_API_KEY confirmed.
providers:
  - sets: ANTHROPIC_BASE_URL
    preset: anthropic
    unset: [ANTHROPIC_API_KEY, CLAUDE_CODE_OAUTH_TOKEN]
    env: {ANTHROPIC_BASE_URL: $ANTHROPIC_BASE_URL, ANTHROPIC_AUTH_TOKEN: "{token}"}
  - sets: CLAUDE_CODE_OAUTH_TOKEN
    preset: claude-subscription
    unset: [ANTHROPIC_API_KEY, ANTHROPIC_AUTH_TOKEN]
    env: {ANTHROPIC_BASE_URL: "{base_url}", CLAUDE_CODE_OAUTH_TOKEN: "{token}"}

env:
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1"  # Telemetry, error reports and updates.
  CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL: "1"  # A clone from github.com.

settings:
  - file: .claude.json
    json: '{"hasCompletedOnboarding": true}'
  # WebFetch would first ask Anthropic about each host, past the gateway.
  - file: .claude/settings.json
    json: '{"skipWebFetchPreflight": true, "sandbox": {"enabled": false}}'

unasked: [downloads.claude.ai]
