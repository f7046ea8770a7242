# GitHub's REST API, as far as credentials and links go.
version: 1

guarded:
  - paths: ["/app/installations/*/access_tokens", "/applications/**", "/app-manifests/**",
            "/authorizations/**", "/**/actions/runners/registration-token",
            "/**/actions/runners/remove-token", "/**/actions/runners/generate-jitconfig"]
  # A key of the runtime's own would be a credential too.
  - methods: POST
    paths: ["/user/keys", "/repos/*/*/keys", "/repositories/*/keys"]

reply:
  link: upload_url
  secret: "**.temp_clone_token"
