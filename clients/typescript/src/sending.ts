// Takes one saved request to its outcome.

import type { Connection } from "./connection.js";
import {
  type Action,
  type Asked,
  type Outcome,
  ProblemError,
  type Progress,
  type Schemas,
  type Transaction,
  UnavailableError,
} from "./outcomes.js";
import type { paths } from "./schema.js";

// The server gives these before it looks the key up, so they say nothing of an earlier try.
const EARLY_CODES = ["invalid_token", "scope_missing", "not_found", "method_not_allowed"];

/** Fills in a path of the OpenAPI document. */
export function pathOf(template: keyof paths, value = ""): string {
  return template.replace(/\{\w+\}/, () => encodeURIComponent(value));
}

function routeOf(action: Action): [path: string, body?: unknown] {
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

export async function send(
  connection: Connection,
  asked: Asked,
  report: (progress: Progress) => void,
): Promise<Outcome> {
  const effort = connection.effort();
  effort.onRetry = (why) => report({ ...asked, state: "retrying", why });
  report({ ...asked, state: "sending" });
  let transaction: Transaction | undefined;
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
    if (
      error instanceof ProblemError &&
      !effort.mayHaveStarted &&
      !EARLY_CODES.includes(error.code)
    ) {
      return {
        ...asked,
        status: "rejected",
        code: error.code,
        detail: error.message,
        finish: false,
      };
    }
    const why = error instanceof Error ? error.message : String(error);
    return { ...asked, status: "unknown", why, transaction, lapsed: false, finish: false };
  }
}

/** The transaction in an answer, with the `detail` of a refusal. */
function unwrap(answer: unknown): Transaction & { detail?: string } {
  const { transaction, detail } = answer as Partial<Schemas["Refusal"]>;
  const found = transaction ? { ...transaction, detail } : (answer as Transaction);
  if (found.id && ["pending", "completed", "refused"].includes(found.status)) return found;
  throw new UnavailableError("the answer came from something other than Twinstep");
}
