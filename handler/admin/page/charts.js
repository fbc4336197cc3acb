// This file draws each handler's rate and backlog. The service keeps no history, so
// the charts show what this page has seen since it was opened.

const minute = 60_000;
const maxSpan = 5 * minute;
const minSampleGap = 1000; // A rate over a shorter time would be mostly noise.
const histories = new Map(); // The samples of each card, by its key, oldest first.
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

// recordSample adds a card's counts to its history. After an outage, or a restart
// that has reset the counts, the rate is not known and the lines have a gap.
function recordSample(card, time, afterOutage) {
  const samples = histories.get(card.dataset.key) ?? [];
  const last = samples.at(-1);
  if (last && !afterOutage && time - last.time < minSampleGap) return;
  const sample = { time, accepted: +card.dataset.accepted, handled: +card.dataset.handled, pending: +card.dataset.pending };
  if (last && !afterOutage && sample.accepted >= last.accepted && sample.handled >= last.handled) {
    const seconds = (time - last.time) / 1000;
    sample.acceptedRate = (sample.accepted - last.accepted) / seconds;
    sample.handledRate = (sample.handled - last.handled) / seconds;
    sample.joined = true;
  }
  histories.set(card.dataset.key, [...samples.filter(s => time - s.time <= maxSpan), sample]);
}

// drawChart draws one line for each of the named fields of the samples, from zero to their peak.
function drawChart(figure, samples, fields) {
  const latest = samples.at(-1);
  const minutes = Math.max(1, Math.ceil((latest.time - samples[0].time) / minute));
  const peak = Math.max(...samples.flatMap(s => fields.map(field => s[field] ?? 0)));
  fields.forEach((field, i) => {
    const steps = samples.map((s, n) => {
      if (s[field] === undefined) return "";
      const point = `${100 - 100 * (latest.time - s.time) / (minutes * minute)} ${100 - 100 * s[field] / (peak || 1)}`;
      return s.joined && samples[n - 1]?.[field] !== undefined ? `L${point}` : `M${point}h0`;
    });
    figure.querySelectorAll("path")[i].setAttribute("d", steps.join(""));
    figure.querySelectorAll("b")[i].textContent = latest[field] === undefined ? "–" : compact.format(latest[field]);
  });
  figure.querySelector(".scale").textContent =
    samples.length === 1 ? "collecting…" : `last ${minutes} min, peak ${compact.format(peak)}`;
  figure.hidden = false;
}

function updateCharts(time, afterOutage) {
  for (const card of document.querySelectorAll("section")) {
    recordSample(card, time, afterOutage);
    const samples = histories.get(card.dataset.key);
    drawChart(card.querySelector(".rate"), samples, ["handledRate", "acceptedRate"]);
    drawChart(card.querySelector(".backlog"), samples, ["pending"]);
  }
}
