# GitHub's REST and GraphQL APIs. The secret is an access token. For git, see github-git.
version: 1
url: https://api.github.com
inject: {header: Authorization, format: "Bearer {secret}"}
usage: none
api: github
uploads:
  url: https://uploads.github.com
  calls: {methods: POST, paths: "/repos/*/*/releases/*/assets"}

env:
  GITHUB_API_URL: "{base_url}"
  GITHUB_GRAPHQL_URL: "{base_url}/graphql"
  GITHUB_TOKEN: "{token}"
  GH_NO_UPDATE_NOTIFIER: "1"
  GH_TELEMETRY: "false"

# gh takes no base URL, but sends plain HTTP to this socket in place of HTTPS.
socket:
  variable: GH_CONFIG_DIR
  file: config.yml
  text: |
    version: "1"
    http_unix_socket: {socket}

synthetic:
  - path_ends: /graphql
    body: '{"data":{}}'

  - method: GET
    path_ends: [/search/code, /search/commits, /search/issues, /search/repositories, /search/users]
    body: '{"total_count":0,"incomplete_results":false,"items":[]}'

  - method: GET
    path_ends: [/branches, /comments, /commits, /events, /files, /issues, /labels, /milestones,
                /orgs, /pulls, /releases, /repos, /reviews, /tags]
    body: "[]"

  - body: >
      {"synthetic":true,"id":1,"node_id":"synthetic","number":1,"login":"tower-synthetic",
      "name":"tower-synthetic"}
