// An MCP server on loopback. It prints its port, and then the name of each thing that it does.
// At /json it answers with JSON, and elsewhere with events.
import { createServer } from "node:http";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { z } from "zod";

function makeServer() {
  const server = new McpServer({ name: "desk", version: "1" });

  for (const name of ["delete_all", "search_tickets", "search_secrets", "close_ticket", "wipe"]) {
    server.registerTool(name, { inputSchema: { name: z.string().optional() } }, () => {
      console.log(name);
      return { content: [{ type: "text", text: `did ${name}` }] };
    });
  }
  server.registerResource("notes", "desk://notes", {}, (uri) => {
    console.log("notes");
    return { contents: [{ uri: uri.href, text: "the notes" }] };
  });
  return server;
}

const listener = createServer(async (request, response) => {
  const enableJsonResponse = request.url === "/json";
  const transport = new StreamableHTTPServerTransport({ enableJsonResponse });

  await makeServer().connect(transport);
  await transport.handleRequest(request, response);
});

listener.listen(0, "127.0.0.1", () => console.log(listener.address().port));
