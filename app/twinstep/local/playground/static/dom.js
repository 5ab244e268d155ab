// Builds the page from nodes and never from markup, so that catalogue text stays text.

export const byId = (id) => document.getElementById(id);

const nodesOf = (children) =>
  children
    .flat(Infinity)
    .filter((child) => child != null && child !== false && child !== "")
    .map((child) => (child instanceof Node ? child : new Text(child)));

// `tag` may carry classes, as in "p.quiet". A child is a node, text, a list of those or nothing.
export function element(tag, properties = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const node = Object.assign(document.createElement(name), properties);
  node.classList.add(...classes.filter(Boolean));
  node.append(...nodesOf(children));
  return node;
}

export const quiet = (...children) => element("span.quiet", {}, children);
export const badge = (tone, text) => element(`span.badge.${tone}`, {}, text);
export const button = (id, text, onclick, more) => element("button", { id, type: "button", onclick, ...more }, text);
export const options = (pairs) => pairs.map(([value, name]) => element("option", { id: `option-${value}`, value }, name));

// Changes what is there into `children`, and keeps each node that it can. A button that was
// replaced between the press and the release would lose the click, and the keyboard's place.
export function show(id, ...children) {
  const parent = byId(id);
  const hadFocus = parent.contains(document.activeElement);
  patchChildren(parent, nodesOf(children));
  if (hadFocus && !parent.contains(document.activeElement)) parent.closest("section").focus({ preventScroll: true });
}

export function showList(id, entries, whenEmpty) {
  show(id, entries.length ? entries : element("li.empty", {}, whenEmpty));
}

export function showAlert(id, text) {
  show(id, text);
  byId(id).hidden = !text;
}

const identity = (node) => `${node.nodeName}#${node.id}`;

function patchChildren(parent, wanted) {
  const spare = Map.groupBy([...parent.childNodes], identity);
  const nodes = wanted.map((node) => patch(spare.get(identity(node))?.shift(), node));
  for (const unused of spare.values()) for (const node of unused) node.remove();
  let place = parent.firstChild;
  for (const node of nodes) {
    if (node === place) place = place.nextSibling;
    else parent.insertBefore(node, place);
  }
}

function patch(old, fresh) {
  if (!old) return fresh;
  if (old instanceof Text) {
    if (old.data !== fresh.data) old.data = fresh.data; // Or the reader's selection would be lost.
    return old;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (value === old.getAttribute(name)) continue;
    if (name === "style") old.style.cssText = fresh.style.cssText; // The page's policy forbids the attribute.
    else if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  old.onclick = fresh.onclick;
  patchChildren(old, [...fresh.childNodes]);
  return old;
}
