import { GoogleGenAI } from "@google/genai";
import { collect, report } from "./report.js";

const client = new GoogleGenAI({});
const prompt = { model: "m", contents: "Hello" };

await report({
  content: async () => (await client.models.generateContent(prompt)).text,
  content_stream: async () =>
    (await collect(await client.models.generateContentStream(prompt), (part) => part.text)).join(""),
  live: () =>
    new Promise((resolve, reject) => {
      let text = "";
      const callbacks = {
        onmessage: (message) => (text += message.text ?? ""),
        onerror: reject,
        onclose: () => resolve(text),
      };
      client.live.connect({ model: "m", callbacks }).catch(reject);
    }),
  upload: async () =>
    (await client.files.upload({ file: new Blob(["notes"], { type: "text/plain" }) })).name,
});
