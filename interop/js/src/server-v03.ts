// The demo agent on @a2a-js/sdk 0.3.14.
import { randomUUID } from "node:crypto";
import { AGENT_CARD_PATH, type AgentCard, type Message, type Part } from "a2a-sdk-v03";
import {
  type AgentExecutor,
  DefaultRequestHandler,
  type ExecutionEventBus,
  InMemoryTaskStore,
  type RequestContext,
} from "a2a-sdk-v03/server";
import { agentCardHandler, jsonRpcHandler, restHandler, UserBuilder } from "a2a-sdk-v03/server/express";
import { A2AService, grpcService } from "a2a-sdk-v03/server/grpc";
import { cancel, runDemo, type State, type Turn } from "./agent.js";
import { listenGrpc, listenHttp } from "./listen.js";

class SdkTurn implements Turn {
  readonly taskId: string;
  readonly text: string;
  private readonly artifactId = randomUUID();

  constructor(
    readonly call: RequestContext,
    private readonly bus: ExecutionEventBus,
  ) {
    this.taskId = call.taskId;
    this.text = call.userMessage.parts.find((part) => part.kind === "text")?.text ?? "";
  }

  begin(): void {
    if (this.call.task) return;
    const { taskId: id, contextId, userMessage } = this.call;
    const status = { state: "submitted", timestamp: new Date().toISOString() } as const;
    this.bus.publish({ kind: "task", id, contextId, status, history: [userMessage] });
  }

  echo(): void {
    this.artifact(this.call.userMessage.parts, false, true);
  }

  chunk(text: string, first: boolean, last: boolean): void {
    this.artifact([{ kind: "text", text }], !first, last);
  }

  reply(): void {
    this.bus.publish(this.message(this.call.userMessage.parts));
  }

  status(state: State, text?: string): void {
    const { taskId, contextId } = this.call;
    const message = text === undefined ? undefined : { ...this.message([{ kind: "text", text }]), taskId };
    const status = { state, message, timestamp: new Date().toISOString() };
    this.bus.publish({ kind: "status-update", taskId, contextId, status, final: state !== "working" });
  }

  private message(parts: Part[]): Message {
    return { kind: "message", messageId: randomUUID(), role: "agent", contextId: this.call.contextId, parts };
  }

  private artifact(parts: Part[], append: boolean, lastChunk: boolean): void {
    const { taskId, contextId } = this.call;
    const artifact = { artifactId: this.artifactId, parts };
    this.bus.publish({ kind: "artifact-update", taskId, contextId, artifact, append, lastChunk });
  }
}

const executor: AgentExecutor = {
  async execute(call, bus) {
    await runDemo(new SdkTurn(call, bus));
    bus.finished();
  },
  async cancelTask(taskId, bus) {
    const turn = cancel(taskId);
    if (turn instanceof SdkTurn) new SdkTurn(turn.call, bus).status("canceled");
    bus.finished();
  },
};

const { app, url } = await listenHttp();
const { rpc, address } = await listenGrpc();
const card: AgentCard = {
  name: "a2a-js 0.3.14",
  description: "Repeats you.",
  version: "1.0.0",
  protocolVersion: "0.3.0",
  url: `${url}/a2a/jsonrpc`,
  additionalInterfaces: [
    { transport: "JSONRPC", url: `${url}/a2a/jsonrpc` },
    { transport: "HTTP+JSON", url: `${url}/a2a/rest` },
    { transport: "GRPC", url: address },
  ],
  capabilities: { streaming: true, pushNotifications: true },
  defaultInputModes: ["*/*"],
  defaultOutputModes: ["*/*"],
  skills: [{ id: "echo", name: "Echo", description: "Repeats you.", tags: ["echo"] }],
};
const requestHandler = new DefaultRequestHandler(card, new InMemoryTaskStore(), executor);
const options = { requestHandler, userBuilder: UserBuilder.noAuthentication };
app.use(`/${AGENT_CARD_PATH}`, agentCardHandler({ agentCardProvider: requestHandler }));
app.use("/a2a/jsonrpc", jsonRpcHandler(options));
app.use("/a2a/rest", restHandler(options));
rpc.addService(A2AService, grpcService(options));
console.log(url);
