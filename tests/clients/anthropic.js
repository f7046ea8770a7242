import Anthropic from "@anthropic-ai/sdk";
import { collect, report } from "./report.js";

const client = new Anthropic();
const message = { model: "m", max_tokens: 64, messages: [{ role: "user", content: "Hello" }] };

await report({
  message: async () => (await client.messages.create(message)).content[0].text,
  message_stream: () => client.messages.stream(message).finalText(),
  beta: async () => {
    const asClaudeCode = { query: { beta: "true" } };
    const reply = await client.beta.messages.create({ ...message, betas: ["a", "b"] }, asClaudeCode);
    return reply.content[0].text;
  },
  count: async () => (await client.messages.countTokens(message)).input_tokens,
  models: () => collect(client.models.list(), (model) => model.id),
  refused: () => client.messages.batches.delete("b"),
});
