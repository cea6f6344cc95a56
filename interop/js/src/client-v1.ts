// The client of @a2a-js/sdk 1.3.0.
import { randomUUID } from "node:crypto";
import * as a2a from "a2a-sdk-v1";
import {
  ClientFactory,
  DefaultAgentCardResolver,
  JsonRpcTransportFactory,
  RestTransportFactory,
} from "a2a-sdk-v1/client";
import { GrpcTransportFactory } from "a2a-sdk-v1/client/grpc";
import type { Call, Client, Part, Reply, Target } from "./call.js";

/** With compat, the client uses the card's v0.3 interfaces, through the SDK's compatibility layer. */
export async function connect(target: Target, compat: boolean): Promise<Client> {
  const legacy = { legacyCompat: { enabled: compat } };
  const card = await new DefaultAgentCardResolver(legacy).resolve(target.url);
  if (compat) card.supportedInterfaces = card.supportedInterfaces.filter((i) => i.protocolVersion.startsWith("0.3"));
  const transports = [JsonRpcTransportFactory, RestTransportFactory, GrpcTransportFactory].map((T) => new T(legacy));
  const factory = new ClientFactory({ transports: transports.filter((t) => t.protocolName === target.transport) });
  const client = await factory.createFromAgentCard(card);
  if (client.protocolVersion !== (compat ? "0.3" : "1.0")) throw new Error(`chose version ${client.protocolVersion}`);
  const serviceParameters = credentials(card, target.secret);

  return async function* (call, signal) {
    const options = { signal, serviceParameters };
    const task = { tenant: "", id: call.taskId ?? "", metadata: undefined };
    const webhook = a2a.TaskPushNotificationConfig.fromJSON({ ...call.webhook, taskId: task.id });
    switch (call.op) {
      case "send": {
        const result = await client.sendMessage(request(call), options);
        return yield "messageId" in result ? messageReply(result) : taskReply(result);
      }
      case "stream":
        for await (const event of client.sendMessageStream(request(call), options)) yield eventReply(event);
        return;
      case "get":
        return yield taskReply(await client.getTask(task, options));
      case "cancel":
        return yield taskReply(await client.cancelTask(task, options));
      case "subscribe":
        for await (const event of client.resubscribeTask(task, options)) yield eventReply(event);
        return;
      case "setWebhook":
        return yield webhookReply(await client.createTaskPushNotificationConfig(webhook, options));
      case "getWebhook":
        return yield webhookReply(await client.getTaskPushNotificationConfig(ref(webhook), options));
      case "listWebhooks": {
        const query = a2a.ListTaskPushNotificationConfigsRequest.fromJSON({ taskId: task.id });
        return yield* (await client.listTaskPushNotificationConfig(query, options)).configs.map(webhookReply);
      }
      case "deleteWebhook":
        return await client.deleteTaskPushNotificationConfig(ref(webhook), options);
    }
  };
}

/** Puts the key or token in the header that the card's requirements name. */
function credentials(card: a2a.AgentCard, key?: string): Record<string, string> {
  for (const name of (card.securityRequirements ?? []).flatMap((r) => Object.keys(r.schemes))) {
    const scheme = card.securitySchemes[name]?.scheme;
    if (key && scheme?.$case === "apiKeySecurityScheme" && scheme.value.location === "header") {
      return { [scheme.value.name]: key };
    }
    if (key && scheme?.$case === "httpAuthSecurityScheme") return { Authorization: `Bearer ${key}` };
  }
  return {};
}

function ref({ tenant, taskId, id }: a2a.TaskPushNotificationConfig) {
  return { tenant, taskId, id };
}

function request({ taskId, parts = [], background, webhook }: Call): a2a.SendMessageRequest {
  return a2a.SendMessageRequest.fromJSON({
    message: {
      messageId: randomUUID(),
      role: "ROLE_USER",
      taskId,
      parts: parts.map(({ bytes, ...rest }) => ({ ...rest, raw: bytes })),
    },
    configuration:
      background || webhook ? { returnImmediately: background, taskPushNotificationConfig: webhook } : undefined,
  });
}

function fromPart({ content, mediaType }: a2a.Part): Part {
  if (content?.$case === "raw") return { bytes: Buffer.from(content.value).toString("base64"), mediaType };
  return content?.$case === "data" ? { data: content.value } : { text: content?.value };
}

function state(status?: a2a.TaskStatus): string | undefined {
  return status && a2a.TaskState[status.state].replace("TASK_STATE_", "").toLowerCase().replace("_", "-");
}

function taskReply(task: a2a.Task): Reply {
  const parts = task.artifacts.flatMap((artifact) => artifact.parts.map(fromPart));
  return { kind: "task", taskId: task.id, state: state(task.status), parts };
}

function messageReply(message: a2a.Message): Reply {
  return { kind: "message", taskId: message.taskId, parts: message.parts.map(fromPart) };
}

function eventReply({ payload }: a2a.StreamResponse): Reply {
  switch (payload?.$case) {
    case "task":
      return taskReply(payload.value);
    case "message":
      return messageReply(payload.value);
    case "statusUpdate":
      return { kind: "status-update", taskId: payload.value.taskId, state: state(payload.value.status) };
    case "artifactUpdate": {
      const { taskId, artifact } = payload.value;
      return { kind: "artifact-update", taskId, parts: artifact?.parts.map(fromPart) };
    }
    default:
      return { kind: "empty" };
  }
}

function webhookReply(config: a2a.TaskPushNotificationConfig): Reply {
  return { kind: "webhook", taskId: config.taskId, webhook: config };
}
