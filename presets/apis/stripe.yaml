# The Stripe API, as far as credentials go.
version: 1

guarded:
  - paths: ["/**/ephemeral_keys/**", "/**/terminal/connection_tokens", "/**/account_sessions",
            "/**/apps/secrets/**", "/**/accounts/*/login_links", "/**/billing/meter_event_session",
            "/**/api_keys/**"]
  - methods: POST
    paths: ["/**/webhook_endpoints/**", "/**/event_destinations/**"]
