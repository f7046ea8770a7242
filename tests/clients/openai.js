import { File } from "node:buffer";
import OpenAI, { toFile } from "openai";
import { collect, report } from "./report.js";

globalThis.File ??= File; // Node 18 has it, but not as a global.

const client = new OpenAI();
const chat = { model: "m", messages: [{ role: "user", content: 'Say "stream": true' }] };
const prompt = { model: "m", input: "Hello" };

await report({
  chat: async () => (await client.chat.completions.create(chat)).choices[0].message.content,
  chat_stream: () => client.chat.completions.stream(chat).finalContent(),
  response: async () => (await client.responses.create(prompt)).output_text,
  response_stream: async () =>
    (await client.responses.stream(prompt).finalResponse()).output[0].content[0].text,
  embedding: async () => (await client.embeddings.create(prompt)).data[0].embedding,
  models: () => collect(client.models.list(), (model) => model.id),
  upload: async () => {
    const file = await toFile(Buffer.alloc(3_000_000, "u"), "notes.txt");
    return (await client.files.create({ file, purpose: "batch" })).id;
  },
  refused: () => client.models.delete("m"),
});
