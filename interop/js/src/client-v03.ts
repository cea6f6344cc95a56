// The client of @a2a-js/sdk 0.3.14.
import { randomUUID } from "node:crypto";
import type * as a2a from "a2a-sdk-v03";
import { AgentCardResolver, ClientFactory, JsonRpcTransportFactory, RestTransportFactory } from "a2a-sdk-v03/client";
import { GrpcTransportFactory } from "a2a-sdk-v03/client/grpc";
import type { Call, Client, Part, Reply, Target } from "./call.js";

export async function connect(target: Target): Promise<Client> {
  const card = await AgentCardResolver.default.resolve(target.url);
  const transports = [new JsonRpcTransportFactory(), new RestTransportFactory(), new GrpcTransportFactory()];
  const factory = new ClientFactory({ transports: transports.filter((t) => t.protocolName === target.transport) });
  const client = await factory.createFromAgentCard(card);
  const serviceParameters = credentials(card, target.secret);

  return async function* (call, signal) {
    const options = { signal, serviceParameters };
    const { taskId: id = "", webhook = { url: "" } } = call;
    const webhookRef = { id, pushNotificationConfigId: webhook.id ?? "" };
    switch (call.op) {
      case "send":
        return yield reply(await client.sendMessage(request(call), options));
      case "stream":
        for await (const event of client.sendMessageStream(request(call), options)) yield reply(event);
        return;
      case "get":
        return yield reply(await client.getTask({ id }, options));
      case "cancel":
        return yield reply(await client.cancelTask({ id }, options));
      case "subscribe":
        for await (const event of client.resubscribeTask({ id }, options)) yield reply(event);
        return;
      case "setWebhook":
        return yield webhookReply(
          await client.setTaskPushNotificationConfig({ taskId: id, pushNotificationConfig: webhook }, options),
        );
      case "getWebhook":
        return yield webhookReply(await client.getTaskPushNotificationConfig(webhookRef, options));
      case "listWebhooks":
        return yield* (await client.listTaskPushNotificationConfig({ id }, options)).map(webhookReply);
      case "deleteWebhook":
        return await client.deleteTaskPushNotificationConfig(webhookRef, options);
    }
  };
}

/** Puts the key or token in the header that the card's requirements name. */
function credentials(card: a2a.AgentCard, key?: string): Record<string, string> {
  for (const name of (card.security ?? []).flatMap(Object.keys)) {
    const scheme = card.securitySchemes?.[name];
    if (key && scheme?.type === "apiKey" && scheme.in === "header") return { [scheme.name]: key };
    if (key && scheme?.type === "http") return { Authorization: `Bearer ${key}` };
  }
  return {};
}

function request({ taskId, parts = [], background, webhook }: Call): a2a.MessageSendParams {
  return {
    message: { kind: "message", messageId: randomUUID(), role: "user", taskId, parts: parts.map(toPart) },
    configuration: background || webhook ? { blocking: !background, pushNotificationConfig: webhook } : undefined,
  };
}

function toPart({ text = "", data, bytes, mediaType }: Part): a2a.Part {
  if (bytes) return { kind: "file", file: { bytes, mimeType: mediaType } };
  return data ? { kind: "data", data } : { kind: "text", text };
}

function fromPart(part: a2a.Part): Part {
  if (part.kind === "text") return { text: part.text };
  if (part.kind === "data") return { data: part.data };
  return { bytes: "bytes" in part.file ? part.file.bytes : undefined, mediaType: part.file.mimeType };
}

function reply(event: a2a.Task | a2a.Message | a2a.TaskStatusUpdateEvent | a2a.TaskArtifactUpdateEvent): Reply {
  const { kind } = event;
  switch (kind) {
    case "task": {
      const parts = event.artifacts?.flatMap((artifact) => artifact.parts.map(fromPart));
      return { kind, taskId: event.id, state: event.status.state, parts };
    }
    case "message":
      return { kind, taskId: event.taskId, parts: event.parts.map(fromPart) };
    case "status-update":
      return { kind, taskId: event.taskId, state: event.status.state };
    case "artifact-update":
      return { kind, taskId: event.taskId, parts: event.artifact.parts.map(fromPart) };
  }
}

function webhookReply(config: a2a.TaskPushNotificationConfig): Reply {
  return { kind: "webhook", taskId: config.taskId, webhook: config.pushNotificationConfig };
}
