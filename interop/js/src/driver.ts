// Makes calls with the SDKs' clients for the Go package interop/clients: one POST for each
// call, answered with one JSON line for each reply.

import * as v1Errors from "a2a-sdk-v1/errors";
import * as v03Errors from "a2a-sdk-v03/client";
import express from "express";
import type { Call, Client, Target } from "./call.js";
import { connect as connectV1 } from "./client-v1.js";
import { connect as connectV03 } from "./client-v03.js";
import { listenHttp } from "./listen.js";

const sdks = {
  "a2a-js-0.3.14": connectV03,
  "a2a-js-1.3.0": (target: Target) => connectV1(target, false),
  "a2a-js-1.3.0-compat": (target: Target) => connectV1(target, true),
};

interface Order {
  /** Names the client. Its URL would not do: a later server may get the same port. */
  id: string;
  sdk: keyof typeof sdks;
  target: Target;
  call: Call;
}

const clients = new Map<string, Promise<Client>>();

function clientFor({ id, sdk, target }: Order): Promise<Client> {
  const client = clients.get(id) ?? sdks[sdk](target);
  clients.set(id, client);
  return client;
}

function typeOf(error: unknown): string | undefined {
  for (const sdk of [v1Errors, v03Errors]) {
    if (error instanceof sdk.TaskNotFoundError) return "TaskNotFound";
    if (error instanceof sdk.TaskNotCancelableError) return "TaskNotCancelable";
  }
  // An error in a v0.3 JSON-RPC stream has the typed one as its cause.
  return error instanceof Error ? typeOf(error.cause) : undefined;
}

const { app, url } = await listenHttp();
app.post("/", express.json(), async (req, res) => {
  const order: Order = req.body;
  const abort = new AbortController();
  res.on("close", () => res.writableEnded || abort.abort());
  try {
    const client = await clientFor(order);
    for await (const reply of client(order.call, abort.signal)) res.write(`${JSON.stringify(reply)}\n`);
  } catch (error) {
    res.write(JSON.stringify({ error: { type: typeOf(error), text: String(error) } }));
  }
  res.end();
});
console.log(url);
