// Built from clients/typescript by 'make clients'. Do not edit.

// src/outcomes.ts
var ProblemError = class extends Error {
  name = "ProblemError";
  code;
  constructor(code, detail) {
    super(detail);
    this.code = code;
  }
};
var UnavailableError = class extends Error {
  name = "UnavailableError";
};

// src/waiting.ts
var FIRST_PAUSE_MS = 100;
var LONGEST_PAUSE_MS = 2e3;
var Effort = class {
  /** Whether some try may have reached the server without its answer coming back. */
  mayHaveStarted = false;
  onRetry = () => {
  };
  #pauseMs = FIRST_PAUSE_MS;
  #deadline;
  #closed;
  #longestMs;
  constructor(patienceMs, closed, longestMs = LONGEST_PAUSE_MS) {
    this.#deadline = performance.now() + patienceMs;
    this.#closed = closed;
    this.#longestMs = longestMs;
  }
  /** Throws, with `why`, if there is no time for another try. */
  async pause(why, atLeastMs = 0) {
    const waitMs = atLeastMs + this.#pauseMs * (1 + Math.random()) / 2;
    if (performance.now() + waitMs > this.#deadline) throw new UnavailableError(why);
    this.#pauseMs = Math.min(2 * this.#pauseMs, this.#longestMs);
    await within(waitMs, this.#closed, () => new Promise(() => {
    })).catch(() => {
    });
  }
};
async function within(ms, closed, work) {
  closed.throwIfAborted();
  const controller = new AbortController();
  const stop = () => controller.abort(new UnavailableError("no answer in time"));
  const stopped = new Promise((_, reject) => {
    controller.signal.addEventListener("abort", () => reject(controller.signal.reason));
  });
  const timer = setTimeout(stop, ms);
  closed.addEventListener("abort", stop);
  try {
    return await Promise.race([stopped, work(controller.signal)]);
  } finally {
    clearTimeout(timer);
    closed.removeEventListener("abort", stop);
  }
}
function tell(listener, news) {
  (async () => listener?.(news))().catch(console.error);
}

// src/connection.ts
var TRY_TIMEOUT_MS = 3e4;
var Connection = class {
  url;
  closing = new AbortController();
  patienceMs;
  #options;
  #token;
  #asking;
  constructor(options) {
    this.url = options.url.replace(/\/+$/, "");
    this.patienceMs = options.patienceMs ?? 6e4;
    this.#options = { ...options };
  }
  effort() {
    return new Effort(this.patienceMs, this.closing.signal);
  }
  async token() {
    if (this.#token) return this.#token;
    this.#asking ??= within(
      TRY_TIMEOUT_MS,
      this.closing.signal,
      () => this.#options.getToken()
    ).finally(() => {
      this.#asking = void 0;
    });
    const token = await this.#asking;
    if (subjectOf(token) !== this.#options.player) {
      throw new ProblemError("invalid_token", "The token is not this client's player's.");
    }
    this.#token = token;
    return token;
  }
  distrust(token) {
    if (this.#token === token) this.#token = void 0;
  }
  /** The JSON of a success or a refusal. It throws ProblemError or UnavailableError. */
  async ask(path, effort, post) {
    let justRenewed = false;
    while (!this.closing.signal.aborted) {
      const reply = await this.#try(path, post);
      justRenewed = reply.status === 401 && !justRenewed;
      if (justRenewed) continue;
      const answer = read(reply);
      if (answer) return answer;
      effort.mayHaveStarted ||= reply.status !== 429;
      const why = reply.status ? `HTTP ${reply.status} ${reply.type}` : reply.text;
      effort.onRetry(why);
      await effort.pause(why, reply.retryAfterMs);
    }
    throw new UnavailableError("the client was closed");
  }
  async #try(path, post) {
    const send2 = this.#options.fetch ?? fetch;
    try {
      const token = await this.token();
      const headers = { Authorization: `Bearer ${token}` };
      const init = post ? {
        method: "POST",
        headers: {
          ...headers,
          "Content-Type": "application/json",
          "Idempotency-Key": post.key
        },
        body: JSON.stringify(post.body)
      } : { headers };
      return await within(TRY_TIMEOUT_MS, this.closing.signal, async (signal) => {
        const response = await send2(this.url + path, { ...init, redirect: "error", signal });
        if (response.status === 401) this.distrust(token);
        return {
          status: response.status,
          type: response.headers.get("Content-Type")?.split(";")[0] ?? "",
          retryAfterMs: 1e3 * Math.max(Number(response.headers.get("Retry-After")) || 0, 0),
          text: await response.text()
        };
      });
    } catch (error) {
      if (error instanceof ProblemError) throw error;
      return { status: 0, type: "", retryAfterMs: 0, text: `no answer: ${error}` };
    }
  }
};
function read({ status, type, text }) {
  if (status === 429 || status >= 500) return void 0;
  const answer = parseObject(text);
  if (type === "application/json" && status < 300) return answer;
  if (type !== "application/problem+json" || !answer?.code) return void 0;
  if (answer.transaction) return answer;
  throw new ProblemError(answer.code, answer.detail ?? "");
}
function parseObject(text) {
  try {
    const found = JSON.parse(text);
    return found && typeof found === "object" ? found : void 0;
  } catch {
    return void 0;
  }
}
function subjectOf(token) {
  try {
    const base64 = (token.split(".")[1] ?? "").replaceAll("-", "+").replaceAll("_", "/");
    const bytes = Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0));
    return JSON.parse(new TextDecoder().decode(bytes)).sub;
  } catch {
    return void 0;
  }
}

// src/push.ts
var EVENTS_REMEMBERED = 1e3;
var LONGEST_PAUSE_MS2 = 1e4;
var OPEN_WITHIN_MS = 3e4;
var STEADY_AFTER_MS = 1e4;
async function keepListening(connection, listener, resume, stopped) {
  const heard = /* @__PURE__ */ new Set();
  const hear = (text) => {
    const event = parseObject(text);
    if (!event?.id || heard.has(event.id)) return;
    heard.add(event.id);
    if (heard.size > EVENTS_REMEMBERED) heard.delete(heard.values().next().value);
    tell(listener.onEvent, event);
  };
  const catchUp = async () => {
    tell(listener.onConnected, void 0);
    for (const outcome of await resume()) if (!stopped.aborted) tell(listener.onOutcome, outcome);
  };
  const url = listener.url ?? `${connection.url}/v1/events`.replace(/^http/, "ws");
  let effort;
  while (!stopped.aborted) {
    const token = await connection.token().catch(() => void 0);
    const beganMs = performance.now();
    if (token && !stopped.aborted) {
      const address = `${url}${url.includes("?") ? "&" : "?"}token=${encodeURIComponent(token)}`;
      const opened = await untilClosed(address, stopped, () => tell(catchUp, void 0), hear);
      if (!opened) connection.distrust(token);
      if (opened && performance.now() - beganMs > STEADY_AFTER_MS) effort = void 0;
    }
    if (!stopped.aborted) tell(listener.onDisconnected, void 0);
    effort ??= new Effort(Number.POSITIVE_INFINITY, stopped, LONGEST_PAUSE_MS2);
    await effort.pause("the socket closed");
  }
}
function untilClosed(address, stopped, onOpen, onText) {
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

// src/sending.ts
var EARLY_CODES = ["invalid_token", "scope_missing", "not_found", "method_not_allowed"];
function pathOf(template, value = "") {
  return template.replace(/\{\w+\}/, () => encodeURIComponent(value));
}
function routeOf(action) {
  const { kind: _, ...body } = action;
  switch (action.kind) {
    case "buy":
      return [pathOf("/v1/purchases"), body];
    case "claim":
      return [pathOf("/v1/me/inbox/{id}/claim", action.entry)];
    case "redeem":
      return [pathOf("/v1/codes/redeem"), body];
    case "order":
      return [pathOf("/v1/orders"), body];
  }
}
async function send(connection, asked, report) {
  const effort = connection.effort();
  effort.onRetry = (why) => report({ ...asked, state: "retrying", why });
  report({ ...asked, state: "sending" });
  let transaction;
  try {
    const [path, body] = routeOf(asked.action);
    let answer = unwrap(await connection.ask(path, effort, { key: asked.key, body }));
    for (transaction = answer; transaction.status === "pending"; transaction = answer) {
      effort.mayHaveStarted = true;
      report({ ...asked, state: "pending", transaction });
      await effort.pause("it is still pending");
      answer = unwrap(await connection.ask(pathOf("/v1/transactions/{id}", answer.id), effort));
    }
    if (transaction.status === "completed") {
      return { ...asked, status: "completed", transaction, finish: asked.action.kind === "order" };
    }
    const [code, detail] = [answer.code ?? "", answer.detail ?? "Nothing was charged."];
    return { ...asked, status: "refused", code, detail, transaction, finish: false };
  } catch (error) {
    if (error instanceof ProblemError && !effort.mayHaveStarted && !EARLY_CODES.includes(error.code)) {
      return {
        ...asked,
        status: "rejected",
        code: error.code,
        detail: error.message,
        finish: false
      };
    }
    const why = error instanceof Error ? error.message : String(error);
    return { ...asked, status: "unknown", why, transaction, lapsed: false, finish: false };
  }
}
function unwrap(answer) {
  const { transaction, detail } = answer;
  const found = transaction ? { ...transaction, detail } : answer;
  if (found.id && ["pending", "completed", "refused"].includes(found.status)) return found;
  throw new UnavailableError("the answer came from something other than Twinstep");
}

// src/reads.ts
var Reads = class {
  #connection;
  constructor(connection) {
    this.#connection = connection;
  }
  products() {
    return this.#entries("/v1/products");
  }
  /** Hand the `account_token` to the store with each purchase. */
  async packs() {
    const pages = await this.#pages("/v1/packs");
    return { account_token: pages[0].account_token, entries: pages.flatMap((p) => p.entries) };
  }
  /** What each id is called, by section of the catalogue. */
  names() {
    return this.#get("/v1/names");
  }
  async wallet() {
    return (await this.#get("/v1/me/wallet")).balances;
  }
  /** Free currency that expires, by date. */
  expiring() {
    return this.#entries("/v1/me/wallet/expiring");
  }
  async inventory() {
    const pages = await this.#pages("/v1/me/inventory");
    return Object.fromEntries(pages.flatMap((page) => Object.entries(page.items)));
  }
  async energies() {
    return (await this.#get("/v1/me/energies")).energies;
  }
  async passes() {
    return (await this.#get("/v1/me/passes")).passes;
  }
  inbox() {
    return this.#entries("/v1/me/inbox");
  }
  /** What this player has redeemed. */
  codes() {
    return this.#entries("/v1/me/codes");
  }
  state(kind) {
    return this.#entries("/v1/me/state/{kind}", kind);
  }
  odds(lottery) {
    return this.#get("/v1/lotteries/{id}/odds", lottery);
  }
  /** Pity counts, or what is left in the box. */
  standing(lottery) {
    return this.#get("/v1/me/lotteries/{id}", lottery);
  }
  transaction(id) {
    return this.#get("/v1/transactions/{id}", id);
  }
  history(page = {}) {
    return this.#get("/v1/me/history", "", page);
  }
  draws(page = {}) {
    return this.#get("/v1/me/draws", "", page);
  }
  orders(page = {}) {
    return this.#get("/v1/me/orders", "", page);
  }
  async #get(path, value = "", page = {}) {
    const query = new URLSearchParams();
    if (page.cursor) query.set("cursor", page.cursor);
    if (page.limit) query.set("limit", String(page.limit));
    const address = pathOf(path, value) + (String(query) ? `?${query}` : "");
    return await this.#connection.ask(address, this.#connection.effort());
  }
  async #pages(path, value = "") {
    const pages = [await this.#get(path, value)];
    for (; ; ) {
      const cursor = pages.at(-1).next;
      if (!cursor) return pages;
      pages.push(await this.#get(path, value, { cursor }));
    }
  }
  async #entries(path, value = "") {
    const pages = await this.#pages(path, value);
    return pages.flatMap((page) => page.entries);
  }
};

// src/saved.ts
function webStore(storage) {
  return {
    // Not `key(i)`, which would skip one when another tab removes one.
    names: () => Object.keys(storage),
    get: (name) => storage.getItem(name),
    set: (name, text) => storage.setItem(name, text),
    remove: (name) => storage.removeItem(name)
  };
}
var SavedRequests = class {
  #store;
  #prefix;
  constructor(store, namespace, player) {
    this.#store = store;
    this.#prefix = `${namespace}/${encodeURIComponent(player)}/`;
  }
  async write(request) {
    await this.#store.set(this.#prefix + request.key, JSON.stringify(request));
  }
  /** What is damaged, or from a later release, is passed over and left as it is. */
  async read(key) {
    const found = parseObject(await this.#store.get(this.#prefix + key) ?? "");
    const whole = found?.format === 1 && found.key === key && found.action && found.atMs;
    return whole ? found : void 0;
  }
  async remove(key) {
    await this.#store.remove(this.#prefix + key);
  }
  async oldestFirst() {
    const names = (await this.#store.names()).filter((name) => name.startsWith(this.#prefix));
    const found = await Promise.all(
      names.map((name) => this.read(name.slice(this.#prefix.length)))
    );
    return found.filter((request) => request !== void 0).sort((a, b) => a.atMs - b.atMs);
  }
};

// src/client.ts
var REPEAT_FOR_MS = 29 * 24 * 3600 * 1e3;
var Client = class extends Reads {
  player;
  #connection;
  #saved;
  #onProgress;
  #settling = /* @__PURE__ */ new Map();
  /** The keys of outcomes that are settled, but that the store had no room for. */
  #unsaved = /* @__PURE__ */ new Set();
  #lastAtMs = 0;
  constructor(options) {
    for (const name of ["url", "player", "getToken", "store"]) {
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
  set patienceMs(ms) {
    this.#connection.patienceMs = ms;
  }
  get patienceMs() {
    return this.#connection.patienceMs;
  }
  buy(product, { quantity, expectedPrice } = {}) {
    return this.#start({ kind: "buy", product, quantity, expected_price: expectedPrice });
  }
  claim(entry) {
    return this.#start({ kind: "claim", entry });
  }
  /** Send the code as the player typed it. */
  redeem(code) {
    return this.#start({ kind: "redeem", code });
  }
  /** Finish the purchase at its store only when the outcome says `finish`. */
  presentReceipt(store, receipt) {
    return this.#start({ kind: "order", store, receipt });
  }
  /** Every outcome that is not acknowledged, oldest first. It asks again for unknown ones. */
  async resume() {
    const saved = await this.#saved.oldestFirst();
    const outcomes = await Promise.all(saved.map((request) => this.#settle(request)));
    const kept = await Promise.all(outcomes.map(({ key }) => this.#saved.read(key)));
    return outcomes.filter((_, place) => kept[place]);
  }
  /** Forget an outcome that the player has seen. One that may still be learnt is kept. */
  async acknowledge(key) {
    const request = await this.#saved.read(key);
    if (request && (request.outcome || this.#unsaved.delete(key) || hasLapsed(request))) {
      await this.#saved.remove(key);
    }
  }
  /** Keeps push open until the client is closed. Call it once. */
  listen(listener) {
    const closed = this.#connection.closing.signal;
    void keepListening(this.#connection, listener, () => this.resume(), closed);
  }
  /** Stops everything. What is under way becomes unknown, and stays saved for this player. */
  close() {
    this.#connection.closing.abort();
  }
  async #start(action) {
    if (this.#connection.closing.signal.aborted) throw new Error("The client is closed.");
    this.#lastAtMs = Math.max(Date.now(), this.#lastAtMs + 1);
    const request = JSON.parse(
      JSON.stringify({ format: 1, key: newKey(), atMs: this.#lastAtMs, action })
    );
    await this.#saved.write(request);
    return this.#settle(request);
  }
  #settle(request) {
    const { key } = request;
    const settling = this.#settling.get(key) ?? this.#learn(request).finally(() => this.#settling.delete(key));
    this.#settling.set(key, settling);
    return settling;
  }
  async #learn(request) {
    if (request.outcome) return request.outcome;
    const asked = { key: request.key, action: request.action };
    if (hasLapsed(request)) {
      const why = "it is too old to repeat safely";
      return { ...asked, status: "unknown", why, lapsed: true, finish: false };
    }
    const outcome = await send(this.#connection, asked, (news) => tell(this.#onProgress, news));
    try {
      if (outcome.status !== "unknown" && await this.#saved.read(request.key)) {
        await this.#saved.write({ ...request, outcome });
      }
    } catch {
      this.#unsaved.add(request.key);
    }
    return outcome;
  }
};
function hasLapsed({ action, atMs }) {
  return action.kind !== "order" && Date.now() - atMs > REPEAT_FOR_MS;
}
function newKey() {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}
export {
  Client,
  ProblemError,
  UnavailableError,
  webStore
};
