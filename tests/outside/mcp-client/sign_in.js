// Signs in to an agent with the official TypeScript client, and calls a skill before and after a refresh.
// It prints the address to open in a browser, and then reads the address at which the browser arrived.
import { createInterface } from "node:readline";
import { Client, StreamableHTTPClientTransport, UnauthorizedError } from "@modelcontextprotocol/client";

const [address, redirectUrl, skill] = process.argv.slice(2);
const kept = {};
const authProvider = {
  redirectUrl,
  clientMetadata: { client_name: "TypeScript", redirect_uris: [redirectUrl], token_endpoint_auth_method: "none" },
  clientInformation: () => kept.client,
  saveClientInformation: (client) => { kept.client = client; },
  tokens: () => kept.tokens,
  saveTokens: (tokens) => { kept.tokens = tokens; },
  codeVerifier: () => kept.verifier,
  saveCodeVerifier: (verifier) => { kept.verifier = verifier; },
  discoveryState: () => kept.discovery,
  saveDiscoveryState: (discovery) => { kept.discovery = discovery; },
  redirectToAuthorization: (url) => console.log(String(url)),
};
const newClient = () => new Client({ name: "test", version: "1" });
const newTransport = () => new StreamableHTTPClientTransport(new URL(address), { authProvider });

const first = newTransport();
try {
  await newClient().connect(first);
} catch (error) {
  if (!(error instanceof UnauthorizedError)) throw error;
}
for await (const arrivedAt of createInterface({ input: process.stdin })) {
  await first.finishAuth(new URL(arrivedAt).searchParams);
  break;
}

const client = newClient();
await client.connect(newTransport());
const call = async () => (await client.callTool({ name: skill, arguments: {} })).structuredContent;
const [before, spent] = [await call(), kept.tokens.refresh_token];
kept.tokens.access_token = "expired";
const after = await call();
console.log(JSON.stringify({ before, after, rotated: kept.tokens.refresh_token !== spent }));
await client.close();
