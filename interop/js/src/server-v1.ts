// The demo agent on @a2a-js/sdk 1.3.0. With --compat it serves v0.3 too.
// With --stored N it starts with N finished tasks.
import { randomUUID } from "node:crypto";
import { parseArgs } from "node:util";
import { AGENT_CARD_PATH, AgentCard, Artifact, Message, Part, Task, TaskState } from "a2a-sdk-v1";
import { createLegacyAwarePushNotificationSender } from "a2a-sdk-v1/compat/v0_3/server";
import { LegacyA2AService, legacyGrpcService } from "a2a-sdk-v1/compat/v0_3/server/grpc";
import {
  AgentEvent,
  type AgentExecutor,
  DefaultPushNotificationSender,
  DefaultRequestHandler,
  type ExecutionEventBus,
  InMemoryPushNotificationStore,
  InMemoryTaskStore,
  type RequestContext,
  ServerCallContext,
  UnauthenticatedUser,
} from "a2a-sdk-v1/server";
import { agentCardHandler, jsonRpcHandler, restHandler, UserBuilder } from "a2a-sdk-v1/server/express";
import { A2AService, grpcService } from "a2a-sdk-v1/server/grpc";
import { cancel, runDemo, type State, type Turn } from "./agent.js";
import { listenGrpc, listenHttp } from "./listen.js";

const states: Record<State, TaskState> = {
  working: TaskState.TASK_STATE_WORKING,
  "input-required": TaskState.TASK_STATE_INPUT_REQUIRED,
  completed: TaskState.TASK_STATE_COMPLETED,
  failed: TaskState.TASK_STATE_FAILED,
  canceled: TaskState.TASK_STATE_CANCELED,
};

class SdkTurn implements Turn {
  readonly taskId: string;
  readonly text: string;
  private readonly artifactId = randomUUID();

  constructor(
    readonly call: RequestContext,
    private readonly bus: ExecutionEventBus,
  ) {
    this.taskId = call.taskId;
    this.text = call.userMessage.parts.map((part) => part.content).find((c) => c?.$case === "text")?.value ?? "";
  }

  begin(): void {
    const { taskId: id, contextId, userMessage, task } = this.call;
    const status = { state: TaskState.TASK_STATE_SUBMITTED, timestamp: new Date().toISOString() };
    this.bus.publish(AgentEvent.task(task ?? { ...Task.fromJSON({ id, contextId, status }), history: [userMessage] }));
  }

  echo(): void {
    this.artifact(this.call.userMessage.parts, false, true);
  }

  chunk(text: string, first: boolean, last: boolean): void {
    this.artifact([Part.fromJSON({ text })], !first, last);
  }

  reply(): void {
    this.bus.publish(AgentEvent.message(this.message(this.call.userMessage.parts)));
  }

  status(state: State, text?: string): void {
    const { taskId, contextId } = this.call;
    const message = text === undefined ? undefined : { ...this.message([Part.fromJSON({ text })]), taskId };
    const status = { state: states[state], message, timestamp: new Date().toISOString() };
    this.bus.publish(AgentEvent.statusUpdate({ taskId, contextId, status, metadata: undefined }));
  }

  private message(parts: Part[]): Message {
    const { contextId } = this.call;
    return { ...Message.fromJSON({ messageId: randomUUID(), role: "ROLE_AGENT", contextId }), parts };
  }

  private artifact(parts: Part[], append: boolean, lastChunk: boolean): void {
    const { taskId, contextId } = this.call;
    const artifact = { ...Artifact.fromJSON({ artifactId: this.artifactId }), parts };
    this.bus.publish(
      AgentEvent.artifactUpdate({ taskId, contextId, artifact, append, lastChunk, metadata: undefined }),
    );
  }
}

const executor: AgentExecutor = {
  execute: (call, bus) => runDemo(new SdkTurn(call, bus)),
  async cancelTask(taskId, bus) {
    const turn = cancel(taskId);
    if (turn instanceof SdkTurn) new SdkTurn(turn.call, bus).status("canceled");
  },
};

function finishedTask(): Task {
  const [id, contextId] = [randomUUID(), randomUUID()];
  const parts = [{ text: `Stored as ${id}` }];
  return Task.fromJSON({
    id,
    contextId,
    status: { state: "TASK_STATE_COMPLETED", timestamp: new Date().toISOString() },
    history: [{ messageId: randomUUID(), taskId: id, contextId, role: "ROLE_USER", parts }],
    artifacts: [{ artifactId: randomUUID(), parts }],
  });
}

const flags = { compat: { type: "boolean" }, stored: { type: "string" } } as const;
const { compat = false, stored = "0" } = parseArgs({ options: flags }).values;
const tasks = new InMemoryTaskStore();
const anonymous = new ServerCallContext({ user: new UnauthenticatedUser() });
for (let i = 0; i < Number(stored); i++) await tasks.save(finishedTask(), anonymous);

const { app, url } = await listenHttp();
const { rpc, address } = await listenGrpc();
const card = AgentCard.fromJSON({
  name: "a2a-js 1.3.0",
  description: "Repeats you.",
  version: "1.0.0",
  supportedInterfaces: (compat ? ["1.0", "0.3"] : ["1.0"]).flatMap((protocolVersion) => [
    { protocolVersion, protocolBinding: "JSONRPC", url: `${url}/a2a/jsonrpc` },
    { protocolVersion, protocolBinding: "HTTP+JSON", url: `${url}/a2a/rest` },
    { protocolVersion, protocolBinding: "GRPC", url: address },
  ]),
  capabilities: { streaming: true, pushNotifications: true },
  defaultInputModes: ["*/*"],
  defaultOutputModes: ["*/*"],
  skills: [{ id: "echo", name: "Echo", description: "Repeats you.", tags: ["echo"] }],
});
const webhooks = new InMemoryPushNotificationStore();
const sender = compat ? createLegacyAwarePushNotificationSender(webhooks) : new DefaultPushNotificationSender(webhooks);
const requestHandler = new DefaultRequestHandler(card, tasks, executor, undefined, webhooks, sender);
const legacyCompat = { enabled: compat };
const options = { requestHandler, userBuilder: UserBuilder.noAuthentication, legacyCompat };
app.use(`/${AGENT_CARD_PATH}`, agentCardHandler({ agentCardProvider: requestHandler, legacyCompat }));
app.use("/a2a/jsonrpc", jsonRpcHandler(options));
app.use("/a2a/rest", restHandler(options));
rpc.addService(A2AService, grpcService(options));
if (compat) rpc.addService(LegacyA2AService, legacyGrpcService(options));
console.log(url);
