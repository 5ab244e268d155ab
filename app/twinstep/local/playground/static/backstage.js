// What no game may do: issue tokens, act as staff and read the engine's timings. Only `dev` allows it.

const ANSWER_WITHIN_MS = 10_000;

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

class TurnedDown extends Error {}

async function call(path, body, headers) {
  const post = body && { method: "POST", body: JSON.stringify(body), headers: { "Content-Type": "application/json", ...headers } };
  const response = await fetch(path, { ...post, signal: AbortSignal.timeout(ANSWER_WITHIN_MS) });
  const answer = await response.json();
  if (response.ok) return answer;
  throw new (response.status === 429 || response.status >= 500 ? Error : TurnedDown)(answer.detail);
}

const tokens = (player) => call("/playground/tokens", { player });

// Like a purchase, it is repeated with one key until it is answered, so each click counts once.
async function asStaff(path, body) {
  const key = crypto.randomUUID();
  for (;;) {
    try {
      const { admin } = await tokens("playground");
      return await call(path, body, { Authorization: `Bearer ${admin}`, "Idempotency-Key": key });
    } catch (error) {
      if (error instanceof TurnedDown) throw error;
      await pause(1000);
    }
  }
}

export const playerToken = async (player) => (await tokens(player)).player;
export const catalog = () => call("/playground/catalog");
export const timings = (transaction) => call(`/playground/timings/${transaction}`);
export const give = (player, step) => asStaff("/v1/admin/transactions", { player, acquire: [step] });

export const refund = ({ store, order }) =>
  asStaff(`/v1/admin/orders/${store}/${encodeURIComponent(order)}/refund`, { reason: "Refunded in the playground" });
