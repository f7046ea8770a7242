// Prints what the expression in its argument gives or throws, as JSON. The expression has each SDK,
// set up from the environment as docs/clients.md says.
import { File } from "node:buffer";
import { collect, report } from "./report.js";

globalThis.File ??= File; // Node 18 has it, but not as a global.

const { env } = process;
const once = { maxRetries: 0 };

const makers = {
  anthropic: async () => new (await import("@anthropic-ai/sdk")).default(once),
  openai: async () => new (await import("openai")).default(once),
  azure: async () => new (await import("openai")).AzureOpenAI({ apiVersion: "1", baseURL: null }),
  gemini: async () => new (await import("@google/genai")).GoogleGenAI({}),
  ollama: async () =>
    new (await import("ollama")).Ollama({
      host: env.OLLAMA_HOST,
      headers: { Authorization: `Bearer ${env.OLLAMA_API_KEY}` },
    }),
  openrouter: async () => new (await import("@openrouter/sdk")).OpenRouter(),
  github: async () =>
    new (await import("@octokit/rest")).Octokit({
      auth: env.GITHUB_TOKEN,
      baseUrl: env.GITHUB_API_URL,
    }),
  stripe: async () =>
    new (await import("stripe")).default(env.STRIPE_API_KEY, {
      host: env.STRIPE_HOST,
      port: env.STRIPE_PORT,
      protocol: env.STRIPE_PROTOCOL,
    }),
  socket: async () => {
    const { ResponsesWS } = await import("openai/resources/responses/ws");
    return new ResponsesWS(await makers.openai());
  },
  desk: async () => {
    const { Client } = await import("@modelcontextprotocol/sdk/client/index.js");
    const http = await import("@modelcontextprotocol/sdk/client/streamableHttp.js");
    const client = new Client({ name: "test", version: "1" });
    const requestInit = { headers: { Authorization: `Bearer ${env.DESK_API_KEY}` } };
    await client.connect(
      new http.StreamableHTTPClientTransport(new URL(env.DESK_BASE_URL), { requestInit }));
    return client;
  },
};

const expression = process.argv[2];
const names = Object.keys(makers).filter((name) => expression.includes(`${name}.`));
const evaluate = new (async () => {}).constructor(...names, "collect", `return ${expression}`);

await report({
  value: async () => evaluate(...(await Promise.all(names.map((name) => makers[name]()))), collect),
});
process.stdout.write("", () => process.exit()); // Sockets may still be open.
