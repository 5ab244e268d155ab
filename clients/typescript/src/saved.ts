// One player's requests, from before they are sent until they are acknowledged.

import { parseObject } from "./connection.js";
import type { Asked, Settled } from "./outcomes.js";

/** Text by name. Each method may return a promise. `set` must write all of the text or none. */
export interface Store {
  names(): string[] | Promise<string[]>;
  get(name: string): string | null | Promise<string | null>;
  set(name: string, text: string): void | Promise<void>;
  remove(name: string): void | Promise<void>;
}

/** As in `webStore(localStorage)`. */
export function webStore(storage: Storage): Store {
  return {
    // Not `key(i)`, which would skip one when another tab removes one.
    names: () => Object.keys(storage),
    get: (name) => storage.getItem(name),
    set: (name, text) => storage.setItem(name, text),
    remove: (name) => storage.removeItem(name),
  };
}

export interface SavedRequest extends Asked {
  format: 1;
  atMs: number;
  outcome?: Settled;
}

/** Each request has a name of its own and there is no index, so tabs cannot undo each other. */
export class SavedRequests {
  readonly #store: Store;
  readonly #prefix: string;

  constructor(store: Store, namespace: string, player: string) {
    this.#store = store;
    this.#prefix = `${namespace}/${encodeURIComponent(player)}/`;
  }

  async write(request: SavedRequest): Promise<void> {
    await this.#store.set(this.#prefix + request.key, JSON.stringify(request));
  }

  /** What is damaged, or from a later release, is passed over and left as it is. */
  async read(key: string): Promise<SavedRequest | undefined> {
    const found = parseObject<SavedRequest>((await this.#store.get(this.#prefix + key)) ?? "");
    const whole = found?.format === 1 && found.key === key && found.action && found.atMs;
    return whole ? (found as SavedRequest) : undefined;
  }

  async remove(key: string): Promise<void> {
    await this.#store.remove(this.#prefix + key);
  }

  async oldestFirst(): Promise<SavedRequest[]> {
    const names = (await this.#store.names()).filter((name) => name.startsWith(this.#prefix));
    const found = await Promise.all(
      names.map((name) => this.read(name.slice(this.#prefix.length))),
    );
    return found.filter((request) => request !== undefined).sort((a, b) => a.atMs - b.atMs);
  }
}
