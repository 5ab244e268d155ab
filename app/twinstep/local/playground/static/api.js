// One player's calls to the real API, and to the playground's own routes.

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export async function call(path, { token, body } = {}) {
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const post = body && {
    method: "POST",
    body: JSON.stringify(body),
    headers: { ...headers, "Content-Type": "application/json", "Idempotency-Key": crypto.randomUUID() },
  };
  const response = await fetch(path, post || { headers });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.detail);
  return answer;
}

export class Player {
  #tokens;
  #socket;
  #left = false;

  static async signIn(id, onEvent) {
    const player = new Player();
    player.id = id;
    await player.#connect(onEvent);
    return player;
  }

  // The server closes the socket when the token expires, which is the cue to renew both.
  async #connect(onEvent) {
    this.#tokens = await call("/playground/tokens", { body: { player: this.id } });
    const socket = new WebSocket(`ws://${location.host}/v1/events?token=${this.#tokens.player}`);
    this.#socket = socket;
    socket.onmessage = (message) => onEvent(JSON.parse(message.data));
    await new Promise((resolve) => (socket.onopen = socket.onerror = resolve));
    socket.onclose = () => this.#reconnect(onEvent);
  }

  async #reconnect(onEvent) {
    await pause(1000);
    if (!this.#left) await this.#connect(onEvent).catch(() => this.#reconnect(onEvent));
  }

  signOut() {
    this.#left = true;
    this.#socket.close();
  }

  get(path) {
    return call(path, { token: this.#tokens.player });
  }

  post(path, body = {}) {
    return call(path, { token: this.#tokens.player, body });
  }

  refund({ store, order }) {
    const path = `/v1/admin/orders/${store}/${encodeURIComponent(order)}/refund`;
    return call(path, { token: this.#tokens.admin, body: { reason: "Refunded in the playground" } });
  }

  give(step) {
    const body = { player: this.id, acquire: [step] };
    return call("/v1/admin/transactions", { token: this.#tokens.admin, body });
  }
}
