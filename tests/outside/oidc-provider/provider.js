// A real OpenID provider, with a sign-in page that takes any known name. It prints its issuer once it listens.
// tests/harness/oidc_provider.py starts it, and steers it through the addresses under /test.
import { createServer } from "node:http";
import { json, text } from "node:stream/consumers";
import Provider from "oidc-provider";

const options = JSON.parse(process.argv[2]);
const accounts = new Map();
const grantTypes = [];

const server = createServer();
await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
const issuer = `http://127.0.0.1:${server.address().port}`;
const scope = "openid offline_access profile email groups read write";

const provider = new Provider(issuer, {
  scopes: scope.split(" "),
  claims: { openid: ["sub"], profile: ["preferred_username"], email: ["email"], groups: ["groups"] },
  findAccount: (_, sub) => accounts.has(sub) ? { accountId: sub, claims: () => ({ ...accounts.get(sub), sub }) } : undefined,
  pkce: { required: () => true },
  issueRefreshToken: (_, client) => client.grantTypeAllowed("refresh_token"),
  rotateRefreshToken: true,
  expiresWithSession: () => false,
  ttl: { AccessToken: options.accessTokenSeconds },
  cookies: { keys: ["only for tests"] },
  features: {
    devInteractions: { enabled: false }, // Its pages load a font from the internet.
    registration: { enabled: true },
    revocation: { enabled: true },
    introspection: { enabled: true, allowedPolicy: () => true },
    resourceIndicators: {
      enabled: true,
      useGrantedResource: () => true,
      getResourceServerInfo: (_, audience) => ({ audience, scope: "read write", accessTokenFormat: "opaque" }),
    },
  },
  renderError: (context, error) => { context.body = error; },
});
provider.on("grant.success", (context) => grantTypes.push(context.oidc.params.grant_type));

async function interact(request, response) {
  const { params } = await provider.interactionDetails(request, response);
  if (request.method === "GET") {
    response.setHeader("Content-Type", "text/html");
    return response.end(`<!doctype html><title>Provider</title><link rel="icon" href="data:,"><form method="post">
      <label>Account <input name="account"></label> <button>Continue</button> <button name="deny">Deny</button></form>`);
  }
  const form = new URLSearchParams(await text(request));
  const accountId = form.get("account");
  if (form.has("deny") || !accounts.has(accountId)) {
    return provider.interactionFinished(request, response, { error: "access_denied" });
  }
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(scope);
  for (const resource of [params.resource ?? []].flat()) grant.addResourceScope(resource, "read write");
  return provider.interactionFinished(request, response, { login: { accountId }, consent: { grantId: await grant.save() } });
}

async function steer(request, response) {
  if (request.method === "PUT") {
    const { sub, claims } = await json(request);
    accounts.set(sub, claims);
  }
  response.end(JSON.stringify({ grantTypes }));
}

const protocol = provider.callback();
server.on("request", async (request, response) => {
  const handle = request.url.startsWith("/interaction/") ? interact : request.url === "/test" ? steer : protocol;
  try {
    await handle(request, response);
  } catch (error) {
    response.writeHead(400).end(String(error));
  }
});
// The pipe closes when the tests end, however they end.
process.stdin.on("end", () => process.exit()).resume();
console.log(`issuer ${issuer}`);
