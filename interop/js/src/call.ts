// The JSON forms of the types in the Go package interop/clients.

export interface Target {
  url: string;
  transport: string;
  secret?: string;
}

export interface Call {
  op:
    | "send"
    | "stream"
    | "get"
    | "cancel"
    | "subscribe"
    | "setWebhook"
    | "getWebhook"
    | "listWebhooks"
    | "deleteWebhook";
  taskId?: string;
  parts?: Part[];
  background?: boolean;
  webhook?: Webhook;
}

export interface Part {
  text?: string;
  data?: Record<string, unknown>;
  /** In base64. */
  bytes?: string;
  mediaType?: string;
}

export interface Webhook {
  id?: string;
  url: string;
  token?: string;
}

export interface Reply {
  kind: string;
  taskId?: string;
  state?: string;
  parts?: Part[];
  webhook?: Webhook;
}

export type Client = (call: Call, signal: AbortSignal) => AsyncGenerator<Reply>;
