// The top of the page: what stands out, the alerts, what happened, and the figures for the whole period.

function findingItem(finding) {
  const board = view.report.dashboards.find(({ uid }) => uid === finding.dashboard);
  const href = `#${panelId(board, board.panels.findIndex(({ title }) => title === finding.panel))}`;
  const value = el("b", { "data-tone": finding.tone }, `${figure(finding.value, finding.unit)} ${counted(finding)}`.trim());
  return el("li", el("a", { href }, swatch(finding.tone), el("span", finding.panel), value));
}

const alertTone = ({ severity }) => (severity === "critical" ? "bad" : "warn");

/** As for a service that came back, what is over is no more than a warning. */
const urgency = (alert) => (alert.state === "firing" ? alertTone(alert) : "warn");

/** A moment, or a time, with some room on both sides. */
function zoomAround(first, last = first) {
  const room = Math.max(15, (view.report.end - view.report.start) / 20);
  zoomTo([first - room, last + room]);
}

/** How many alerts of each state there are, which leads to their card. */
function alertItems(alerts) {
  return ["firing", "pending", "resolved"].flatMap((state) => {
    const some = alerts.filter((alert) => alert.state === state);
    if (!some.length) return [];
    const tone = urgency(some[0]);
    return el("li", el("a", { href: "#alerts" }, swatch(tone), el("span", "Alerts"), el("b", { "data-tone": tone }, `${some.length} ${state}`)));
  });
}

function alertsCard({ alerts, end }) {
  const item = (alert) => {
    const { name, state, severity, node, since, until, summary, advice } = alert;
    const when = until == null ? `since ${moment(since)}` : `${moment(since)} – ${moment(until)}`;
    return el(
      "div.alert",
      { "data-state": state, style: `--c: var(--${state === "resolved" ? "gray" : alertTone(alert)})` },
      el("span.state", state),
      el("div.what", el("b", name), el("span", { "data-tone": alertTone(alert) }, severity), node ? nodeLink(node) : null),
      el("button", { title: "Zoom to this time", onclick: () => zoomAround(since, until ?? end) }, `${when} · ${span((until ?? end) - since)}`),
      el("p", prose(summary)),
      el("p.muted", prose(advice)),
    );
  };
  return el("article.card", { id: "alerts", hidden: alerts.length ? null : "" }, el("h4", "Alerts"), el("div.list", alerts.map(item)));
}

function findingsCard({ findings, alerts, warnings, verdict }) {
  const items = [...alertItems(alerts), ...findings.map(findingItem)];
  const count = items.length;
  const passed = !verdict || verdict.outcome === "pass";
  const title = count
    ? `${plural(count, "thing")} to look at`
    : warnings.length ? "Nothing stands out, but this report is incomplete" : passed ? "Nothing stands out" : "Nothing else stands out";
  const calm = passed && !count && !warnings.length && el("p.muted", "No alert fired, no node is out of service, no daemon failed a probe, no job failed, and no error was logged.");
  const missing = warnings.map((text) => el("p.warning", text[0].toUpperCase() + text.slice(1)));
  const tones = [...findings.map(({ tone }) => tone), ...alerts.map(urgency)];
  const tone = tones.includes("bad") ? "bad" : count || warnings.length ? "warn" : "good";
  return el("article.card.findings", { style: `--c: var(--${tone})` }, el("h4", title), calm, el("ul", items), missing);
}

function eventsCard({ events }) {
  const item = ({ time, text, color }) =>
    el("li", el("button", { title: "Zoom to this moment", onclick: () => zoomAround(time) }, swatch(color), el("span", text), el("time", moment(time))));
  const none = !events.length && el("p.muted", "No restart, drain, takeover or power action.");
  return el("article.card.events", el("h4", events.length ? plural(events.length, "event") : "Events"), none, el("ul", events.map(item)));
}

function writeSummary() {
  const { report } = view;
  const { start, end } = report;
  const period = `${day(start)} ${clock(start)} to ${day(start) === day(end) ? "" : `${day(end)} `}${clock(end)} UTC`;
  const tiles = report.dashboards
    .flatMap(({ panels }) => panels)
    .filter((panel) => panel.summary && panel.type === "stat" && panel.data)
    .map((panel) => el("div", { title: panel.description }, el("h4", panel.title), statBody(panel), panel.note && el("p.note", panel.note)));
  const scrolled = [".events ul", "#alerts .list"].map((list) => [list, document.querySelector(list)?.scrollTop ?? 0]);
  byId("summary").replaceChildren(
    el("div.heading", el("h1", el("span", "Cluster "), report.cluster), el("p", `Realm ${report.realm} · ${period} · ${span(end - start)}`)),
    ...verdictCard(report),
    el("div.overview", findingsCard(report), el("article.card.totals", { hidden: tiles.length ? null : "" }, tiles), eventsCard(report)),
    alertsCard(report),
  );
  for (const [list, top] of scrolled) document.querySelector(list).scrollTop = top;
}
