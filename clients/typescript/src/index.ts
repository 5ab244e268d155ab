export { type BuyOptions, Client, type ClientOptions } from "./client.js";
export {
  type Action,
  type Completed,
  type Outcome,
  ProblemError,
  type Progress,
  type Refused,
  type Rejected,
  type Schemas,
  type Settled,
  type Transaction,
  UnavailableError,
  type Unknown,
} from "./outcomes.js";
export type { Listener, PushEvent } from "./push.js";
export type { Answer, Page } from "./reads.js";
export { type Store, webStore } from "./saved.js";
