// This file sends the presses of the cards' buttons, and says how they are going.

const readingTime = 5000;
const inProgress = { enable: "Enabling", disable: "Disabling", revisit: "Revisiting" };
const presses = new Set(); // Those that have no answer yet.
let unconfirmed; // The press that the refusal is about.
let revisited; // The latest revisit, whose effect may not show on its card.

// buttonsOf returns none once the switch is where the press wanted it.
function buttonsOf({ name, value }) {
  return [...handlers.querySelectorAll(`button[name=${name}]`)].filter(button => button.value === value);
}

function showProgress() {
  const waiting = [...presses].filter(press => buttonsOf(press).length > 0);
  for (const press of waiting) {
    buttonsOf(press).forEach(button => Object.assign(button, { textContent: `${inProgress[press.name]}…`, ariaBusy: "true" }));
  }
  const texts = waiting.map(({ name, label }) => `${inProgress[name]} “${label}”…`);
  if (Date.now() - revisited?.time < readingTime) texts.push(`The kept keys of “${revisited.label}” are now due for a revisit.`);
  say(progress, texts.join(" "));
}

// updateButtons follows each update. The cards now show the true state, so only the
// reason for a refusal stays until it is dismissed.
function updateButtons(afterOutage) {
  if (unconfirmed) {
    const read = !unconfirmed.refused && Date.now() - unconfirmed.time > readingTime;
    if (afterOutage || read || buttonsOf(unconfirmed).length === 0) say(refusal, "");
  }
  showProgress();
}

// send returns the fresh list of handlers, or nothing if the press went wrong.
async function send(press) {
  try {
    const fresh = await fetchHandlers({ method: "POST", body: new URLSearchParams({ [press.name]: press.value, script: "" }) });
    if (press.name === "revisit") revisited = { ...press, time: Date.now() };
    return fresh;
  } catch (error) {
    if (buttonsOf(press).length === 0) return; // An update has shown that it worked.
    unconfirmed = { ...press, refused: error instanceof Refusal, time: Date.now() };
    const result = unconfirmed.refused ? "was refused" : "was not confirmed, and may still take effect";
    say(refusal, `The request to ${press.name} “${press.label}” ${result}. ${error.message}`);
    buttonsOf(press).forEach(button => Object.assign(button, { textContent: press.text, ariaBusy: null }));
  }
}

handlers.addEventListener("submit", async event => {
  event.preventDefault();
  const { name, value, textContent, ariaBusy } = event.submitter;
  if (ariaBusy) return;
  const press = { name, value, text: textContent, label: event.target.closest("section").querySelector("h2").textContent };
  presses.add(press);
  say(refusal, "");
  showProgress();
  const fresh = await send(press);
  presses.delete(press);
  // It counts as the latest request, since those sent meanwhile may have been answered before it took effect.
  if (fresh) show(fresh, ++requestsSent);
  else showProgress();
});
