// This file keeps the page up to date. The service renders every figure: the script
// fetches the page again and copies over what has changed.

const refreshEvery = 2000;
const slowAfter = 5000;
const [handlers, age, outage] = ["handlers", "age", "outage"].map(id => document.getElementById(id));
const [restart, progress, refusal] = ["restart", "progress", "refusal"].map(id => document.querySelector(`#${id} p`));

let updatedAt;
let requestsSent = 0;
let requestShown = 0;

// say leaves the same text alone, since a screen reader announces each change.
function say(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

// show shows the answer to a request, unless that of a later request came first.
function show(fresh, request) {
  if (request < requestShown) return;
  requestShown = request;
  const afterOutage = outage.textContent !== "";
  const restarted = noteRestart(fresh);
  patchInPlace(handlers, fresh);
  updateButtons(afterOutage);
  markUpdated(Date.now(), afterOutage || restarted);
}

// noteRestart reports whether fresh comes from another process than the page does.
function noteRestart(fresh) {
  const later = fresh.dataset.started - handlers.dataset.started;
  const when = fresh.querySelector(".started time").textContent;
  if (later > 0) {
    say(restart, `The service restarted at ${when}. Its switches are as configured again, and any events that were still in its memory are gone.`);
  } else if (later < 0) {
    say(restart, `Another instance of the service has answered, which started at ${when}. Each has its own switches and counts.`);
  }
  return later !== 0;
}

function markUpdated(time, afterGap) {
  updatedAt = time;
  updateCharts(updatedAt, afterGap);
  showOutage("");
}

function showOutage(text) {
  say(outage, text);
  document.body.classList.toggle("outdated", text !== "");
  document.title = [text ? "Out of date" : countTroubles(), "Handlers"].filter(Boolean).join(" · ");
  showAge();
}

function countTroubles() {
  const badges = [...handlers.querySelectorAll("section")].flatMap(card => card.dataset.badges.split(" "));
  const troubles = [...new Set(badges)].filter(badge => badge !== "healthy");
  return troubles.map(trouble => `${badges.filter(badge => badge === trouble).length} ${trouble}`).join(", ");
}

function showAge() {
  const seconds = Math.max(0, Math.floor((Date.now() - updatedAt) / 1000));
  age.textContent = `Updated ${seconds < 120 ? `${seconds} s` : `${Math.floor(seconds / 60)} min`} ago`;
}

// refresh returns when it has an answer, or the answer is slow. One that comes later is still shown.
function refresh() {
  const request = ++requestsSent;
  const complain = reason => {
    if (request < requestShown) return; // A later request has been answered.
    showOutage(`${reason} These figures are from ${new Date(updatedAt).toLocaleTimeString()}.`);
  };
  return new Promise(resolve => {
    const slow = setTimeout(() => resolve(complain("The service is not answering.")), slowAfter);
    fetchHandlers()
      .then(fresh => show(fresh, request), error => complain(error.message))
      .finally(() => resolve(clearTimeout(slow)));
  });
}

async function keepRefreshing() {
  await refresh();
  setTimeout(keepRefreshing, refreshEvery);
}

for (const notice of [restart, refusal]) {
  notice.nextElementSibling.addEventListener("click", () => say(notice, ""));
  document.addEventListener("keydown", ({ key }) => key === "Escape" && say(notice, ""));
}
// Browsers slow the timers of a hidden tab, so it has to catch up when it is shown.
document.addEventListener("visibilitychange", () => document.hidden || refresh());

// The first figures are as old as the response, which may have come well before this script ran.
markUpdated(performance.timeOrigin + performance.getEntriesByType("navigation")[0].responseStart, false);
setInterval(showAge, 500);
setTimeout(keepRefreshing, refreshEvery);

