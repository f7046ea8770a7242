# Azure OpenAI. Set `url` to your resource's endpoint, https://RESOURCE.openai.azure.com. The secret
# is one of its keys. A deployment's name counts as the model's.
version: 1
inject: {header: api-key}
usage: expected
api: openai

env:
  AZURE_OPENAI_ENDPOINT: "{base_url}"
  AZURE_OPENAI_API_KEY: "{token}"
