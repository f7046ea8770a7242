# The Stripe API. The secret is a secret or restricted key.
version: 1
url: https://api.stripe.com
inject: {header: Authorization, format: "Bearer {secret}"}
usage: none
api: stripe
uploads:
  url: https://files.stripe.com
  calls:
    - {methods: POST, paths: /v1/files}
    - {methods: GET, paths: ["/v1/files/*/contents", "/v1/quotes/*/pdf"]}

# The Node library takes a host and no path, so these name the provider by its host.
env:
  STRIPE_API_BASE: "{host_url}"
  STRIPE_HOST: "{host}"
  STRIPE_PORT: "{port}"
  STRIPE_PROTOCOL: http
  STRIPE_API_KEY: "{token}"
  STRIPE_SECRET_KEY: "{token}"

# One reply reads both as an object and as an empty list.
synthetic:
  - body: >
      {"id":"tower_synthetic","object":"synthetic","livemode":false,"created":0,"metadata":{},
      "data":[],"has_more":false}
