# The Anthropic API, for Claude Code on a Claude subscription. The secret is the long-lived token
# that `claude setup-token` prints.
version: 1
url: https://api.anthropic.com
inject: {header: Authorization, format: "Bearer {secret}"}
usage: expected
api: [anthropic, openai]

env:
  CLAUDE_CODE_OAUTH_TOKEN: "{token}"
