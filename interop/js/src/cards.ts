// Signs and verifies cards with @a2a-js/sdk 1.3.0.
//   cards.js verify URL    verifies the agent's card in each way that the SDK can come to hold it
//   cards.js sign KEYFILE  signs the card on standard input: as JSON, and as the SDK's servers hold it
import { createPrivateKey, createPublicKey, type JsonWebKey } from "node:crypto";
import { readFileSync } from "node:fs";
import { AgentCard, generateAgentCardSignature, verifyAgentCardSignature } from "a2a-sdk-v1";
import { DefaultAgentCardResolver } from "a2a-sdk-v1/client";

console.debug = () => {}; // The SDK reports each signature that is not the one it needs.

async function verify(url: string) {
  const { keys } = (await (await fetch(`${url}/.well-known/jwks.json`)).json()) as { keys: JsonWebKey[] };
  const check = verifyAgentCardSignature(async (kid) =>
    createPublicKey({ key: keys.find((key) => key.kid === kid) ?? {}, format: "jwk" }),
  );
  const served = async (version: string) =>
    (await fetch(`${url}/.well-known/agent-card.json`, { headers: { "A2A-Version": version } })).json();
  const cards = {
    "v1.0 JSON": await served("1.0"),
    "hybrid JSON": await served("0.3"),
    resolved: await new DefaultAgentCardResolver().resolve(url),
    "resolved with compatibility": await new DefaultAgentCardResolver({ legacyCompat: { enabled: true } }).resolve(url),
  } as Record<string, AgentCard>;
  const verifies = (card: AgentCard) =>
    check(card).then(
      () => true,
      () => false,
    );
  const results: Record<string, boolean> = {};
  for (const [name, card] of Object.entries(cards)) {
    results[name] = (await verifies(card)) && !(await verifies({ ...card, name: "Changed" }));
  }
  return results;
}

async function sign(keyFile: string) {
  const signer = generateAgentCardSignature(createPrivateKey(readFileSync(keyFile)), {
    alg: "ES256",
    kid: "js",
    typ: "JOSE",
  });
  const card = JSON.parse(readFileSync(0, "utf8"));
  return { json: await signer(card), parsed: AgentCard.toJSON(await signer(AgentCard.fromJSON(card))) };
}

const [command, argument = ""] = process.argv.slice(2);
console.log(JSON.stringify(await (command === "sign" ? sign(argument) : verify(argument))));
