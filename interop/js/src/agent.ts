// The demo agent, for either release of the SDK. The Go package interop/peers describes it.
import { setTimeout as sleep } from "node:timers/promises";

export type State = "working" | "input-required" | "completed" | "failed" | "canceled";

/** What the agent needs of an SDK. */
export interface Turn {
  taskId: string;
  /** The message's first text part. */
  text: string;
  /** Publishes the task. */
  begin(): void;
  /** Adds an artifact that holds the message's parts. */
  echo(): void;
  /** Adds text to the turn's one artifact. */
  chunk(text: string, first: boolean, last: boolean): void;
  /** Answers with a message that holds the message's parts. */
  reply(): void;
  status(state: State, text?: string): void;
}

/** The tasks that have not finished. The SDK gives a cancel only the task's id. */
const open = new Map<string, { turn: Turn; abort: AbortController }>();

export async function runDemo(turn: Turn): Promise<void> {
  const [command, first, second] = turn.text.split(" ", 3);
  if (command === "/message") return turn.reply();
  turn.begin();
  turn.status("working");
  if (command === "/ask") {
    open.set(turn.taskId, { turn, abort: new AbortController() });
    return turn.status("input-required", "What should I say?");
  }
  try {
    if (command === "/fail") return turn.status("failed", "Failed, as asked.");
    if (command === "/stream") {
      await stream(turn, Number(first), Number(second ?? 0));
    } else {
      if (command === "/slow") await sleep(Number(first) * 1000, undefined, { signal: cancelable(turn) });
      turn.echo();
    }
    turn.status("completed");
  } catch (error) {
    if (!(error instanceof Error && error.name === "AbortError")) throw error;
  } finally {
    open.delete(turn.taskId);
  }
}

/** Stops the task's work, and returns its last turn. */
export function cancel(taskId: string): Turn | undefined {
  const task = open.get(taskId);
  open.delete(taskId);
  task?.abort.abort();
  return task?.turn;
}

function cancelable(turn: Turn): AbortSignal {
  const abort = new AbortController();
  open.set(turn.taskId, { turn, abort });
  return abort.signal;
}

async function stream(turn: Turn, chunks: number, pauseMs: number): Promise<void> {
  const signal = cancelable(turn);
  for (let i = 0; i < chunks; i++) {
    if (i > 0 && pauseMs > 0) await sleep(pauseMs, undefined, { signal });
    turn.chunk(`${i} `, i === 0, i === chunks - 1);
  }
}
