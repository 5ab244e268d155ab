// A player's purchases, kept across crashes and reloads until the game has shown each outcome.

import { Connection, type ConnectionOptions } from "./connection.js";
import type { Action, Outcome, Progress } from "./outcomes.js";
import { keepListening, type Listener } from "./push.js";
import { Reads } from "./reads.js";
import { type SavedRequest, SavedRequests, type Store } from "./saved.js";
import { send } from "./sending.js";
import { tell } from "./waiting.js";

// The server forgets a key after 30 days, and a repeat would then be a second purchase.
const REPEAT_FOR_MS = 29 * 24 * 3600 * 1000;

export interface ClientOptions extends ConnectionOptions {
  /** `webStore(localStorage)`, or `folderStore(path)` from `twinstep-client/node`. */
  store: Store;
  /** Give each deployment its own, if they share a store. The default is `twinstep`. */
  namespace?: string;
  onProgress?: (progress: Progress) => unknown;
}

export interface BuyOptions {
  quantity?: number;
  /** The total that the player was shown. Any other price is refused. */
  expectedPrice?: Record<string, number>;
}

/**
 * One player's. For another, close it and make a new one.
 * A method that returns an outcome throws only if the request cannot be saved, and so is not sent.
 */
export class Client extends Reads {
  readonly player: string;
  readonly #connection: Connection;
  readonly #saved: SavedRequests;
  readonly #onProgress: ClientOptions["onProgress"];
  readonly #settling = new Map<string, Promise<Outcome>>();
  /** The keys of outcomes that are settled, but that the store had no room for. */
  readonly #unsaved = new Set<string>();
  #lastAtMs = 0;

  constructor(options: ClientOptions) {
    for (const name of ["url", "player", "getToken", "store"] as const) {
      if (options[name] == null) throw new TypeError(`Twinstep's client needs the option ${name}`);
    }
    const connection = new Connection(options);
    super(connection);
    this.player = options.player;
    this.#connection = connection;
    this.#saved = new SavedRequests(options.store, options.namespace ?? "twinstep", options.player);
    this.#onProgress = options.onProgress;
  }

  /** How long each call from now on goes on trying. */
  set patienceMs(ms: number) {
    this.#connection.patienceMs = ms;
  }

  get patienceMs(): number {
    return this.#connection.patienceMs;
  }

  buy(product: string, { quantity, expectedPrice }: BuyOptions = {}): Promise<Outcome> {
    return this.#start({ kind: "buy", product, quantity, expected_price: expectedPrice });
  }

  claim(entry: string): Promise<Outcome> {
    return this.#start({ kind: "claim", entry });
  }

  /** Send the code as the player typed it. */
  redeem(code: string): Promise<Outcome> {
    return this.#start({ kind: "redeem", code });
  }

  /** Finish the purchase at its store only when the outcome says `finish`. */
  presentReceipt(store: string, receipt: string): Promise<Outcome> {
    return this.#start({ kind: "order", store, receipt });
  }

  /** Every outcome that is not acknowledged, oldest first. It asks again for unknown ones. */
  async resume(): Promise<Outcome[]> {
    const saved = await this.#saved.oldestFirst();
    const outcomes = await Promise.all(saved.map((request) => this.#settle(request)));
    // Some may have been acknowledged while it waited for others.
    const kept = await Promise.all(outcomes.map(({ key }) => this.#saved.read(key)));
    return outcomes.filter((_, place) => kept[place]);
  }

  /** Forget an outcome that the player has seen. One that may still be learnt is kept. */
  async acknowledge(key: string): Promise<void> {
    const request = await this.#saved.read(key);
    if (request && (request.outcome || this.#unsaved.delete(key) || hasLapsed(request))) {
      await this.#saved.remove(key);
    }
  }

  /** Keeps push open until the client is closed. Call it once. */
  listen(listener: Listener): void {
    const closed = this.#connection.closing.signal;
    void keepListening(this.#connection, listener, () => this.resume(), closed);
  }

  /** Stops everything. What is under way becomes unknown, and stays saved for this player. */
  close(): void {
    this.#connection.closing.abort();
  }

  async #start(action: Action): Promise<Outcome> {
    if (this.#connection.closing.signal.aborted) throw new Error("The client is closed.");
    this.#lastAtMs = Math.max(Date.now(), this.#lastAtMs + 1);
    // A copy, so that every try sends what was saved, whatever the game does to its arguments.
    const request: SavedRequest = JSON.parse(
      JSON.stringify({ format: 1, key: newKey(), atMs: this.#lastAtMs, action }),
    );
    await this.#saved.write(request);
    return this.#settle(request);
  }

  #settle(request: SavedRequest): Promise<Outcome> {
    const { key } = request;
    const settling =
      this.#settling.get(key) ?? this.#learn(request).finally(() => this.#settling.delete(key));
    this.#settling.set(key, settling);
    return settling;
  }

  async #learn(request: SavedRequest): Promise<Outcome> {
    if (request.outcome) return request.outcome;
    const asked = { key: request.key, action: request.action };
    if (hasLapsed(request)) {
      const why = "it is too old to repeat safely";
      return { ...asked, status: "unknown", why, lapsed: true, finish: false };
    }
    const outcome = await send(this.#connection, asked, (news) => tell(this.#onProgress, news));
    try {
      // If it is gone, another tab has shown it.
      if (outcome.status !== "unknown" && (await this.#saved.read(request.key))) {
        await this.#saved.write({ ...request, outcome });
      }
    } catch {
      // The server gives the same answer to the next `resume`.
      this.#unsaved.add(request.key);
    }
    return outcome;
  }
}

/** A store's order is remembered for good. */
function hasLapsed({ action, atMs }: SavedRequest): boolean {
  return action.kind !== "order" && Date.now() - atMs > REPEAT_FOR_MS;
}

/** `randomUUID` is missing from a page that is served without TLS. */
function newKey(): string {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}
