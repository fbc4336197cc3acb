// This file copies a fresh page over the one that is shown, without disturbing its reader.

const keyOf = node => node.dataset?.key;
const newerLists = new WeakMap(); // For each list that is held still, what it would show.

// patch makes a node like its fresh copy. It keeps every node that it can, and with
// them the focus, the selected text and the lists that are open.
function patch(node, fresh) {
  if (node.nodeName !== fresh.nodeName) {
    node.replaceWith(fresh);
  } else if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.data !== fresh.data) node.data = fresh.data;
  } else if (node.matches("[open] > [data-held]:has(li)")) {
    offerNewer(node, fresh);
  } else if (!node.hasAttribute("data-drawn")) {
    patchAttributes(node, fresh);
    patchChildren(node, fresh);
  }
}

function patchAttributes(node, fresh) {
  for (const name of node.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
}

// patchChildren never moves a child, since that would lose the focus.
function patchChildren(node, fresh) {
  const freshChildren = [...fresh.childNodes];
  const keys = new Set(freshChildren.map(keyOf));
  [...node.childNodes].filter(child => !keys.has(keyOf(child))).forEach(child => child.remove());
  freshChildren.forEach((child, i) => {
    const shown = node.childNodes[i];
    if (shown && keyOf(shown) === keyOf(child)) patch(shown, child);
    else node.insertBefore(child, shown ?? null);
  });
  [...node.childNodes].slice(freshChildren.length).forEach(child => child.remove());
}

function offerNewer(list, fresh) {
  newerLists.set(list, fresh);
  list.parentNode.querySelector(".hold button").ariaDisabled = list.isEqualNode(fresh) ? "true" : null;
}

function showNewer(details) {
  const list = details.querySelector("[data-held]");
  if (newerLists.has(list)) list.replaceChildren(...newerLists.get(list).childNodes);
  newerLists.delete(list);
  details.querySelector(".hold button").ariaDisabled = "true";
}

// patchInPlace scrolls so that the list being read stays where it is, as findings come and go above it.
function patchInPlace(node, fresh) {
  const read = node.querySelector("details[open]:hover") ?? node.querySelector("details[open]:focus-within");
  const before = read?.getBoundingClientRect().top;
  patch(node, fresh);
  if (read?.isConnected) scrollBy(0, read.getBoundingClientRect().top - before);
}

document.addEventListener("click", ({ target }) => target.matches(".hold button") && showNewer(target.closest("details")));
// The toggle event does not bubble, so it is captured.
document.addEventListener("toggle", ({ target }) => {
  if (!target.matches(".failures")) return;
  target.querySelector(".hold").hidden = !target.open;
  if (!target.open) showNewer(target);
}, true);

