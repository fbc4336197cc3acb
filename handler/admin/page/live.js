// This file keeps the page up to date. The service renders every figure: the script
// fetches the page again and copies over what has changed.

const refreshEvery = 2000;
const answerWithin = 5000;
// A relative address would inherit any password in the page's own, which fetch refuses.
const address = location.origin + location.pathname + location.search;
const [handlers, age, outage, refusal] = ["handlers", "age", "outage", "refusal"].map(id => document.getElementById(id));

let updatedAt;
let requestsSent = 0;
let requestShown = 0;

// patch makes a node like its fresh copy. It keeps every node that it can, and with
// them the focus, the selected text and the lists that are open.
function patch(node, fresh) {
  if (node.nodeName !== fresh.nodeName || node.dataset?.key !== fresh.dataset?.key) {
    node.replaceWith(fresh);
  } else if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.data !== fresh.data) node.data = fresh.data;
  } else if (!node.hasAttribute("data-drawn")) {
    for (const name of node.getAttributeNames()) {
      if (name !== "open" && !fresh.hasAttribute(name)) node.removeAttribute(name);
    }
    for (const { name, value } of fresh.attributes) {
      if (node.getAttribute(name) !== value) node.setAttribute(name, value);
    }
    const children = [...node.childNodes];
    const freshChildren = [...fresh.childNodes];
    freshChildren.forEach((child, i) => i < children.length ? patch(children[i], child) : node.append(child));
    children.slice(freshChildren.length).forEach(child => child.remove());
  }
}

// fetchHandlers returns the fresh list of handlers, or throws an error that says why it cannot.
async function fetchHandlers(options) {
  let response, body;
  try {
    response = await fetch(address, { ...options, signal: AbortSignal.timeout(answerWithin) });
    body = await response.text();
  } catch {
    throw new Error("The service is not answering.");
  }
  const fresh = response.ok && new DOMParser().parseFromString(body, "text/html").getElementById("handlers");
  if (fresh) return fresh;
  if (response.ok || response.status === 401) throw new Error("The service no longer shows this page. Reload it to sign in.");
  const reason = response.headers.get("Content-Type") === "application/json" && JSON.parse(body).error;
  throw new Error(`The service answered ${response.status}${reason ? `: ${reason}` : ""}.`);
}

// load sends a request and shows its answer, unless that of a later request came first.
async function load(options) {
  const request = ++requestsSent;
  const fresh = await fetchHandlers(options);
  if (request < requestShown) return;
  requestShown = request;
  patch(handlers, fresh);
  markUpdated(Date.now());
}

function markUpdated(time) {
  updatedAt = time;
  updateCharts(updatedAt, outage.textContent !== "");
  showOutage("");
}

function showOutage(text) {
  if (outage.textContent !== text) outage.textContent = text; // A screen reader announces each change.
  document.body.classList.toggle("stale", text !== "");
  const troubles = ["stuck", "failing", "behind", "disabled"].flatMap(health => {
    const count = handlers.querySelectorAll(`section.${health}`).length;
    return count ? `${count} ${health}` : [];
  });
  const summary = text ? "Out of date" : troubles.join(", ");
  document.title = summary ? `${summary} · Handlers` : "Handlers";
  showAge();
}

function showAge() {
  const seconds = Math.max(0, Math.floor((Date.now() - updatedAt) / 1000));
  age.textContent = `Updated ${seconds < 120 ? `${seconds} s` : `${Math.floor(seconds / 60)} min`} ago`;
}

async function refresh() {
  const shownBefore = requestShown;
  try {
    await load();
  } catch (error) {
    if (requestShown !== shownBefore) return; // Another request has been answered since.
    showOutage(`${error.message} These figures are from ${new Date(updatedAt).toLocaleTimeString()}.`);
  }
}

async function keepRefreshing() {
  await refresh();
  setTimeout(keepRefreshing, refreshEvery);
}

handlers.addEventListener("submit", async event => {
  event.preventDefault();
  const { name, value } = event.submitter;
  const label = event.target.querySelector("h2").textContent;
  refusal.textContent = "";
  try {
    await load({ method: "POST", body: new URLSearchParams({ [name]: value }) });
  } catch (error) {
    refusal.textContent = `The request to ${name} “${label}” failed. ${error.message}`;
  }
});
refusal.addEventListener("click", () => refusal.textContent = "");
// Browsers slow the timers of a hidden tab, so it has to catch up when it is shown.
document.addEventListener("visibilitychange", () => document.hidden || refresh());

// The first figures are as old as the response, which may have come well before this script ran.
markUpdated(performance.timeOrigin + performance.getEntriesByType("navigation")[0].responseStart);
setInterval(showAge, 500);
setTimeout(keepRefreshing, refreshEvery);
