// Keeps a socket open, and passes each event on once.

import { type Connection, parseObject } from "./connection.js";
import type { Outcome } from "./outcomes.js";
import { Effort, tell } from "./waiting.js";

const EVENTS_REMEMBERED = 1000;
const LONGEST_PAUSE_MS = 10_000;
const OPEN_WITHIN_MS = 30_000;
const STEADY_AFTER_MS = 10_000;

export interface PushEvent {
  id: string;
  /** Such as `lottery.drawn` or `transaction.completed`. */
  type: string;
  data: Record<string, unknown>;
  transaction?: string | null;
}

export interface Listener {
  /** On Lambda, the stack's WebSocket URL. */
  url?: string;
  onEvent?: (event: PushEvent) => unknown;
  /** The socket has opened, or opened again. Events may have been missed, so read what is shown. */
  onConnected?: () => unknown;
  onDisconnected?: () => unknown;
  /** After each connection, each outcome that `resume` returns. */
  onOutcome?: (outcome: Outcome) => unknown;
}

export async function keepListening(
  connection: Connection,
  listener: Listener,
  resume: () => Promise<Outcome[]>,
  stopped: AbortSignal,
): Promise<void> {
  const heard = new Set<string>();
  const hear = (text: string) => {
    const event = parseObject<PushEvent>(text);
    if (!event?.id || heard.has(event.id)) return;
    heard.add(event.id);
    if (heard.size > EVENTS_REMEMBERED) heard.delete(heard.values().next().value as string);
    tell(listener.onEvent, event as PushEvent);
  };
  const catchUp = async () => {
    tell(listener.onConnected, undefined);
    for (const outcome of await resume()) if (!stopped.aborted) tell(listener.onOutcome, outcome);
  };

  const url = listener.url ?? `${connection.url}/v1/events`.replace(/^http/, "ws");
  let effort: Effort | undefined;
  while (!stopped.aborted) {
    const token = await connection.token().catch(() => undefined);
    const beganMs = performance.now();
    if (token && !stopped.aborted) {
      const address = `${url}${url.includes("?") ? "&" : "?"}token=${encodeURIComponent(token)}`;
      const opened = await untilClosed(address, stopped, () => tell(catchUp, undefined), hear);
      // A browser is not told why a handshake failed, and it may have been the token.
      if (!opened) connection.distrust(token);
      if (opened && performance.now() - beganMs > STEADY_AFTER_MS) effort = undefined;
    }
    if (!stopped.aborted) tell(listener.onDisconnected, undefined);
    effort ??= new Effort(Number.POSITIVE_INFINITY, stopped, LONGEST_PAUSE_MS);
    await effort.pause("the socket closed");
  }
}

/** Says whether it ever opened. */
function untilClosed(
  address: string,
  stopped: AbortSignal,
  onOpen: () => void,
  onText: (text: string) => void,
): Promise<boolean> {
  return new Promise((resolve) => {
    const socket = new WebSocket(address);
    let opened = false;
    const end = () => {
      clearTimeout(timer);
      stopped.removeEventListener("abort", end);
      socket.onopen = socket.onmessage = socket.onerror = socket.onclose = null;
      socket.close();
      resolve(opened);
    };
    const timer = setTimeout(end, OPEN_WITHIN_MS);
    stopped.addEventListener("abort", end);
    socket.onopen = () => {
      opened = true;
      clearTimeout(timer);
      onOpen();
    };
    socket.onmessage = (message) => onText(message.data);
    socket.onerror = socket.onclose = end;
  });
}
