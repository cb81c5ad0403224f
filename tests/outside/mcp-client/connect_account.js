// Calls a skill that needs its user's account, with the official TypeScript client.
// It prints the link that it is asked to open, and calls again once a line says that the user has finished.
import { once } from "node:events";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

const [address, key, user, skill] = process.argv.slice(2);
const client = new Client({ name: "test", version: "1" }, { capabilities: { elicitation: { url: {} } } });
client.setRequestHandler("elicitation/create", ({ params }) => {
  console.log(params.url);
  return { action: "accept" };
});
const headers = { Authorization: `Bearer ${key}`, "X-User-Id": user };
await client.connect(new StreamableHTTPClientTransport(new URL(address), { requestInit: { headers } }));

const call = () => client.callTool({ name: skill, arguments: {} });
const result = await call().catch(async (error) => {
  if (!error.elicitations) throw error;
  console.log(error.elicitations[0].url);
  await once(process.stdin, "data");
  return call();
});
console.log(JSON.stringify(result.structuredContent));
await client.close();
