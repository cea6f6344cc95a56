// Calls the demo agent with Connect-ES: npm ci && npm run build && npm start -- localhost:41252
import { randomUUID } from "node:crypto";
import { Code, ConnectError, createClient } from "@connectrpc/connect";
import { createGrpcTransport, Http2SessionManager } from "@connectrpc/connect-node";
import * as v03 from "./gen/a2a/v03/a2a_pb.js";
import * as v1 from "./gen/a2a/v1/a2a_pb.js";

const baseUrl = `http://${process.argv[2] ?? "localhost:41252"}`;
const sessionManager = new Http2SessionManager(baseUrl);
const transport = createGrpcTransport({ baseUrl, sessionManager });

function say(value: string) {
  const parts = [{ content: { case: "text" as const, value } }];
  return { message: { messageId: randomUUID(), role: v1.Role.USER, parts } };
}

async function useV1() {
  const agent = createClient(v1.A2AService, transport);
  const options = { headers: { "A2A-Version": "1.0" } };

  const { payload } = await agent.sendMessage(say("hello"), options);
  if (payload.case === "task") {
    const state = v1.TaskStateSchema.value[payload.value.status?.state ?? 0].name;
    console.log("sent:", state, payload.value.artifacts[0]?.parts[0]?.content.value);
  }

  await agent.getTask({ id: "nope" }, options).catch((error: unknown) => {
    console.log("unknown task:", Code[ConnectError.from(error).code]);
  });

  for await (const event of agent.sendStreamingMessage(say("/stream 3"), options)) {
    if (event.payload.case === "artifactUpdate") {
      console.log("chunk:", event.payload.value.artifact?.parts[0]?.content.value);
    }
  }
}

async function useV03() {
  const file = { file: { case: "fileWithBytes" as const, value: Uint8Array.of(0x00, 0xff) } };
  const { payload } = await createClient(v03.A2AService, transport).sendMessage(
    { request: { messageId: randomUUID(), role: v03.Role.USER, content: [{ part: { case: "file", value: file } }] } },
    // The v0.3 SDKs disagree about what fileWithBytes holds, so say which.
    { headers: { "A2A-Version": "0.3", "Parley-File-Bytes": "raw" } },
  );
  const part = payload.case === "task" ? payload.value.artifacts[0]?.parts[0]?.part : undefined;
  if (part?.case === "file" && part.value.file.case === "fileWithBytes") {
    console.log("v0.3 file:", Buffer.from(part.value.file.value).toString("hex"));
  }
}

await useV1();
await useV03();
sessionManager.abort();
