# For a provider that names no API: where the common ones put their figures and their text.
version: 1
reply:
  inner: [message, response]
  input: [usage.input_tokens, usage.prompt_tokens, usageMetadata.promptTokenCount]
  more_input: [usage.cache_creation_input_tokens, usageMetadata.toolUsePromptTokenCount]
  cache_reads: usage.cache_read_input_tokens
  cached_input: [usage.input_tokens_details.cached_tokens,
                 usage.prompt_tokens_details.cached_tokens, usageMetadata.cachedContentTokenCount]
  output: [usage.output_tokens, usage.completion_tokens, usageMetadata.candidatesTokenCount,
           usageMetadata.responseTokenCount]
  more_output: usageMetadata.thoughtsTokenCount
  text: ["**.text", "**.content", "**.arguments", delta]
