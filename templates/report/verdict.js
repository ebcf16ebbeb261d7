// The verdict, as `sind verify` gives it.

const OUTCOMES = { pass: ["Pass", "good"], fail: ["Fail", "bad"], unknown: ["Cannot tell", "warn"] };

function verdictRow({ check, status, node, time, until, summary, evidence, count, reason }) {
  const details = evidence.filter((line) => !line.includes(summary));
  return el(
    "div.alert",
    { "data-status": status, style: `--c: var(--${{ violation: "bad", unknown: "warn" }[status] ?? "gray"})` },
    el("span.state", status === "unknown" ? "no data" : status),
    el("div.what", node ? nodeLink(node) : null, el("span", summary, count > 1 && ` (${count} times)`), el("span.muted", reason || check)),
    el("button", { title: "Zoom to this time", onclick: () => zoomAround(time, until) }, moment(time)),
    details.map((line) => el("p.muted", line)),
  );
}

function verdictCard({ verdict }) {
  if (!verdict) return [];
  const [word, tone] = OUTCOMES[verdict.outcome];
  const having = (...statuses) => statuses.flatMap((status) => verdict.findings.filter((finding) => finding.status === status));
  const [violations, unknown, harmless] = [having("violation"), having("unknown"), having("expected", "allowed")];
  const counts = [violations.length ? plural(violations.length, "violation") : "no violation", unknown.length && plural(unknown.length, "gap") + " in the data"];
  const jobs = Object.entries(verdict.jobs).map(([state, count]) => `${count.toLocaleString("en")} ${stateWords({ state })}`);
  const checks = verdict.checks.map(({ name, outcome }) => el("span", { title: OUTCOMES[outcome][0] }, swatch(OUTCOMES[outcome][1]), name));
  const headline = el(
    "div.headline",
    el("strong", word),
    el("p", counts.filter(Boolean).join(", "), " · ", jobs.length ? el("a", { href: "#job-list" }, `jobs: ${jobs.join(", ")}`) : "no jobs"),
    el("div.legend", checks),
  );
  const serious = [...violations, ...unknown];
  const folded = el("details", el("summary", `${plural(harmless.length, "finding")} expected or allowed`), el("div.list", harmless.map(verdictRow)));
  const place = { id: "verdict", style: `--c: var(--${tone})` };
  return [el("article.card", place, headline, serious.length > 0 && el("div.list", serious.map(verdictRow)), harmless.length > 0 && folded)];
}
