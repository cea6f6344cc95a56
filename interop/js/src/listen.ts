import { once } from "node:events";
import type { AddressInfo } from "node:net";
import { promisify } from "node:util";
import { Server, ServerCredentials } from "@grpc/grpc-js";
import express, { type Express } from "express";

/** Lifts Express's limit of 100 KB and gRPC's of 4 MiB, so that large files get through. */
const maxMessage = 64 << 20;
const expressLimit = 100 << 10;

/** Serves an Express app on a free port until standard input closes, and returns it with its URL. */
export async function listenHttp(): Promise<{ app: Express; url: string }> {
  const app = express();
  // The SDK parses bodies itself, as its docs have it. Only those that it would refuse as too large are parsed for it.
  const parseLarge = express.json({ limit: maxMessage, type: ["application/json", "application/a2a+json"] });
  app.use((request, response, next) =>
    Number(request.get("Content-Length")) <= expressLimit ? next() : parseLarge(request, response, next),
  );
  const server = app.listen(0, "127.0.0.1");
  // Else it closes a connection after five idle seconds, perhaps just as a client sends on it.
  server.keepAliveTimeout = 0;
  await once(server, "listening");
  process.stdin.on("end", () => process.exit()).resume();
  return { app, url: `http://127.0.0.1:${(server.address() as AddressInfo).port}` };
}

/** Serves gRPC on a free port. */
export async function listenGrpc(): Promise<{ rpc: Server; address: string }> {
  const rpc = new Server({ "grpc.max_receive_message_length": maxMessage });
  const port = await promisify(rpc.bindAsync).call(rpc, "127.0.0.1:0", ServerCredentials.createInsecure());
  return { rpc, address: `127.0.0.1:${port}` };
}
