// The members of A2A v1.0 objects that the page reads. An agent may leave out any of them.

export type Json = Record<string, unknown>;

export interface Part {
  text?: string;
  raw?: string;
  url?: string;
  data?: unknown;
  filename?: string;
  mediaType?: string;
  metadata?: Json;
}

export interface Message {
  messageId?: string;
  contextId?: string;
  taskId?: string;
  role?: string;
  parts?: Part[];
  metadata?: Json;
  extensions?: string[];
}

export interface Artifact {
  artifactId?: string;
  name?: string;
  parts?: Part[];
}

export interface Status {
  state?: string;
  message?: Message;
  timestamp?: string;
}

export interface Task {
  id?: string;
  contextId?: string;
  status?: Status;
  artifacts?: Artifact[];
  history?: Message[];
}

export interface StreamResponse {
  task?: Task;
  message?: Message;
  statusUpdate?: { taskId?: string; contextId?: string; status?: Status };
  artifactUpdate?: { taskId?: string; contextId?: string; artifact?: Artifact; append?: boolean };
}

export interface PushConfig {
  id?: string;
  taskId?: string;
  url?: string;
  token?: string;
}

export interface SendRequest {
  message: Message;
  configuration?: { returnImmediately?: boolean; taskPushNotificationConfig?: PushConfig };
}

export interface Skill {
  id?: string;
  name?: string;
  description?: string;
  tags?: string[];
  examples?: string[];
  inputModes?: string[];
}

export interface Extension {
  uri?: string;
  description?: string;
  required?: boolean;
  params?: Json;
}

export interface Card {
  name?: string;
  description?: string;
  version?: string;
  documentationUrl?: string;
  provider?: { organization?: string; url?: string };
  capabilities?: {
    streaming?: boolean;
    pushNotifications?: boolean;
    extendedAgentCard?: boolean;
    extensions?: Extension[];
  };
  securitySchemes?: Record<string, Record<string, Json>>;
  securityRequirements?: unknown[];
  defaultInputModes?: string[];
  defaultOutputModes?: string[];
  skills?: Skill[];
  signatures?: unknown[];
}

/** Spells a state for people: "input required". One that the protocol lacks is a number, whatever the type says. */
export function stateName(state = "unknown"): string {
  return String(state).replace("TASK_STATE_", "").replaceAll("_", " ").toLowerCase();
}

export const isTerminal = (state = "") => /COMPLETED|FAILED|CANCELED|REJECTED/.test(state);
export const isWaiting = (state = "") => /_REQUIRED$/.test(state);

export function taskIdOf(event: StreamResponse): string | undefined {
  return event.task?.id ?? (event.statusUpdate ?? event.artifactUpdate ?? event.message)?.taskId;
}

export function contextIdOf(event: StreamResponse): string | undefined {
  return (event.task ?? event.statusUpdate ?? event.artifactUpdate ?? event.message)?.contextId;
}

/** Adds a chunk's parts to an artifact's, joining runs of text. */
export function appendParts(parts: Part[], chunk: Part[]): void {
  for (const part of chunk) {
    const last = parts.at(-1);
    if (last?.text !== undefined && part.text !== undefined && last.mediaType === part.mediaType) {
      last.text += part.text;
    } else {
      parts.push({ ...part });
    }
  }
}

/** Reports whether a card lists a media type among its input modes, or lists none. */
export function accepts(card: Card, mediaType: string): boolean {
  const modes = [...(card.defaultInputModes ?? []), ...(card.skills ?? []).flatMap((s) => s.inputModes ?? [])];
  const matches = ["*/*", mediaType, `${mediaType.split("/")[0]}/*`];
  return modes.length === 0 || modes.some((mode) => matches.includes(mode.toLowerCase()));
}

// crypto.randomUUID is missing from pages that are served over plain HTTP off loopback.
export function newId(): string {
  return Array.from(crypto.getRandomValues(new Uint8Array(16)), (b) => b.toString(16).padStart(2, "0")).join("");
}
