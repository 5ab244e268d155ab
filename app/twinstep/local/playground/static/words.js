// Numbers, times and the catalogue's names, in words.

const SECTIONS = { item: "items", currency: "currencies", energy: "energies", pass: "passes" };
const UNITS = [["d", 86_400], ["h", 3600], ["min", 60], ["s", 1]];

export const own = (table, key) => (table && Object.hasOwn(table, key) ? table[key] : undefined);
export const number = (value) => value.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const sentence = (id) => id.replaceAll("_", " ").replace(/^./, (first) => first.toUpperCase());
export const percent = (rate) => (rate == null ? "" : `${(rate * 100).toLocaleString("en", { maximumSignificantDigits: 4 })}%`);

export function money({ amount, currency }) {
  const format = new Intl.NumberFormat("en", { style: "currency", currency });
  return format.format(amount / 10 ** format.resolvedOptions().maximumFractionDigits);
}

// In its two largest units, as in "3 h 20 min".
export function timeUntil(instant) {
  const seconds = Math.max(1, Math.ceil((Date.parse(instant) - Date.now()) / 1000));
  const first = UNITS.findIndex(([, size]) => seconds >= size);
  const [[unit, size], [smaller, part] = []] = UNITS.slice(first);
  const rest = Math.floor((seconds % size) / part);
  return `${number(Math.floor(seconds / size))} ${unit}${rest ? ` ${rest} ${smaller}` : ""}`;
}

// What `GET /v1/names` answered. An id that has no name is spelt out.
export class Names {
  #sections;

  constructor(sections = {}) {
    this.#sections = sections;
  }

  of(section, id) {
    return own(this.#sections[section], id)?.name || sentence(id);
  }

  all(section) {
    return Object.keys(this.#sections[section] ?? {}).map((id) => [id, this.of(section, id)]);
  }

  tiers(lottery) {
    return own(this.#sections.lotteries, lottery)?.tiers.map((tier) => tier.name) ?? [];
  }

  // A price does not say which of its ids are currencies, items or energies.
  price(price) {
    const sectionOf = (id) => Object.values(SECTIONS).find((section) => own(this.#sections[section], id));
    return Object.entries(price).map(([id, amount]) => `${number(amount)} ${this.of(sectionOf(id), id)}`).join(" + ");
  }

  // A reward, or a step that names one in the same way.
  goods(goods) {
    const key = Object.keys(SECTIONS).find((each) => goods[each]);
    if (!key) return "";
    const name = this.of(SECTIONS[key], goods[key]);
    if (key === "pass") return goods.days ? `${counted(goods.days, "day")} of ${name}` : name;
    return `${number(goods.count ?? goods.amount ?? 1)} ${name}`;
  }

  allGoods(list) {
    return list.map((goods) => this.goods(goods)).filter(Boolean).join(", ");
  }

  gives(steps) {
    const phrase = (step) => {
      if (step.action === "lottery.draw") return `${counted(step.count * (step.repeat ?? 1), "pull")} of ${this.of("lotteries", step.lottery)}`;
      if (step.action === "lottery.reset") return `a full ${this.of("lotteries", step.lottery)}`;
      if (step.action === "lottery.choose") return `a rate-up in ${this.of("lotteries", step.lottery)}`;
      return this.goods(step);
    };
    return steps.map(phrase).filter(Boolean).join(", ");
  }

  prize({ item, count, kind }) {
    if (kind === "currency") return this.goods({ currency: item, amount: count });
    const name = kind === "bundle" ? item : this.of("items", String(item ?? "prize"));
    return count > 1 ? `${name} ×${number(count)}` : name;
  }
}
