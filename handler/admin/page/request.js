// This file asks the service for the page, and says in words why it got something else.

const giveUpAfter = 20_000;
// A relative address would inherit any password in the page's own, which fetch refuses.
const address = location.origin + location.pathname + location.search;
// HTTP/2 sends no text with a status.
const statusTexts = {
  400: "Bad Request", 401: "Unauthorized", 403: "Forbidden", 404: "Not Found", 409: "Conflict", 429: "Too Many Requests",
  500: "Internal Server Error", 502: "Bad Gateway", 503: "Service Unavailable", 504: "Gateway Timeout",
};

// A Refusal is an error after which the request is known to have had no effect.
class Refusal extends Error {}

// fetchHandlers returns the fresh list of handlers, or throws an error that says why it cannot.
async function fetchHandlers(options) {
  let response, body;
  try {
    // A redirect to another origin, if it were followed, would look like no answer.
    response = await fetch(address, { ...options, redirect: "manual", signal: AbortSignal.timeout(giveUpAfter) });
    body = await response.text();
  } catch {
    throw new Error("The service is not answering.");
  }
  const fresh = response.ok && new DOMParser().parseFromString(body, "text/html").querySelector("#handlers[data-started]");
  if (fresh) return fresh;
  if (response.type === "opaqueredirect") throw new Refusal("The service redirects to another page. Reload it to sign in.");
  const answered = `The service answered ${response.status} ${response.statusText || statusTexts[response.status] || ""}`.trim();
  const reason = reasonIn(body);
  if (response.ok) throw new Error(`${answered}, but not with this page${reason}. Reload it to sign in.`);
  if (response.status === 401) throw new Refusal(`${answered}${reason}. Reload it to sign in.`);
  throw new (response.status < 500 ? Refusal : Error)(`${answered}${reason}.`);
}

// reasonIn returns the end of a sentence, if body is JSON that has a message in one of the usual places.
function reasonIn(body) {
  try {
    const { error, message, detail } = JSON.parse(body);
    const reason = [error, error?.message, message, detail].find(text => text && typeof text === "string");
    return reason ? `: ${reason.slice(0, 300).replace(/\.$/, "")}` : "";
  } catch {
    return "";
  }
}

