// The page of one job: how it ended, why it waited, what it used of what it asked for, its output and its log lines.

const KILLERS = {
  job_memory_limit: "its own memory limit",
  node_memory: "the node's lack of memory",
  time_limit: "its time limit",
  deadline: "its deadline",
  cancel: "a request to cancel it",
  requeue: "a request to requeue it",
  preemption: "preemption",
  node_failure: "the failure of a node",
  signal: "a signal",
};
const SOURCES = { cgroup: "the job's cgroup", hook: "the step hook", sacct: "sacct", samples: "the scrapes" };
const CHART_STEPS = 400;
const MOST_NAMED = 8;

const sentence = (text) => text && text[0].toUpperCase() + text.slice(1) + (text.endsWith(".") ? "" : ".");
const separated = (items) => items.flatMap((item, index) => (index ? [", ", item] : [item]));
const lasting = (seconds) => (seconds < 60 ? figure(seconds, "seconds") : span(seconds));
const jobCard = (title, width, ...content) => el("article.card", { style: `--w: ${width}` }, el("h4", title), ...content);
const said = (...content) => content.some(Boolean) && el("p", ...content.filter(Boolean));

function endingCard(job) {
  const start = epoch(job.start_time), end = epoch(job.end_time);
  const ran = start && `${job.finished ? "ran" : "has run"} for ${lasting(job.elapsed_seconds)} from ${moment(start)}`;
  const status = job.exit_signal ? `It got signal ${job.exit_signal}.` : job.exit_code != null && `Its exit code was ${job.exit_code}.`;
  return jobCard(
    job.finished ? "How it ended" : "Where it stands",
    12,
    said(ran ? ["It ", ran, " on ", ...separated(job.nodes.map(nodeLink)), "."] : job.finished ? "It never started." : "It has not started."),
    said(job.suspended_seconds > 0 && `It was suspended for a further ${lasting(job.suspended_seconds)}.`),
    said(job.finished && end && `It ended at ${moment(end)} as ${stateWords(job)}. `, status),
    said(job.killed_by && start && el("b", `It was killed by ${KILLERS[job.killed_by] ?? job.killed_by}.`)),
    said(job.oom_kills > 0 && `The kernel killed ${job.oom_kills} of its processes for lack of memory.`),
    said(job.finished && sentence(job.explanation)),
    ...job.earlier_runs.map((run) => {
      const where = run.start_time ? ` after ${lasting(run.elapsed_seconds)} on ${run.nodes.join(", ")}` : "";
      return el("p.muted", `Run ${run.restarts + 1} ended at ${moment(epoch(run.end_time))} as ${stateWords(run)}${where}.`);
    }),
  );
}

/** The jobs that ended on its nodes while it waited, the last one first. */
function jobsBefore(job) {
  const [submit, start] = [epoch(job.submit_time), epoch(job.start_time)];
  const before = (other) =>
    other !== job && other.finished && other.nodes.some((node) => job.nodes.includes(node)) &&
    epoch(other.end_time) > submit && epoch(other.end_time) <= start && epoch(other.start_time) < start;
  return view.jobs.pages.map((page) => page.job).filter(before).sort((a, b) => epoch(b.end_time) - epoch(a.end_time));
}

function waitingCard({ job, queue_reasons: reasons = [] }) {
  const pending = !job.finished && !job.start_time;
  const before = job.start_time && job.wait_seconds > 0 ? jobsBefore(job) : [];
  const links = before.slice(0, MOST_NAMED).map((other) => jobLink(other.id, epoch(other.submit_time)));
  const more = before.length > MOST_NAMED ? ` and ${(before.length - MOST_NAMED).toLocaleString("en")} more` : "";
  const waited = job.wait_seconds ? `${pending ? "has waited" : "waited"} for ${span(job.wait_seconds)}` : "waited for less than a second";
  return jobCard(
    pending ? "Why it waits" : "Why it waited",
    12,
    said(`It was submitted at ${moment(epoch(job.submit_time))}, and ${waited}.`),
    said(job.reason && ["Slurm's reason is ", el("b", job.reason), ". "], !job.finished && sentence(job.explanation)),
    said(pending && job.expected_start_time && `Slurm expects it to start at ${job.expected_start_time.slice(0, 19).replace("T", " ")}.`),
    said(job.dependency && `It depends on ${job.dependency}.`),
    said(links.length > 0 && ["Meanwhile these jobs ended on its nodes, the last one first: ", ...separated(links), more, "."]),
    !job.reason && reasons.length > 0 && el("p.muted", `Jobs of its partition were then pending for: ${reasons.join(", ")}.`),
  );
}

function usedCard(title, { used, unit, share, asked, bound, remark }) {
  const [number, suffix] = used == null ? ["–", ""] : parts(used, unit);
  const of = share == null ? asked : `${bound ? "at least " : ""}${figure(share, "ratio")} of ${asked}`;
  const text = el("strong", bound && el("small", "at least "), number, suffix && el("small", ` ${suffix}`));
  return el(
    "article.card",
    { "data-type": "stat", style: "--w: 8" },
    el("h4", title),
    el("div.figures", el("div.figure", text, el("span", of))),
    share != null && el("div.meter", el("i", { style: `width: ${Math.min(1, share) * 100}%` })),
    remark && el("p.note", remark),
  );
}

function usedCards(job) {
  const origin = (measured) => {
    if (!measured) return job.start_time && "Not measured.";
    const largest = measured.measure === "resident" && measured.source === "hook";
    return `${largest ? "Its largest process, from" : "From"} ${SOURCES[measured.source]}.`;
  };
  const measured = (what) => ({ used: what?.value, bound: what?.lower_bound, remark: origin(what) });
  const { time_limit_seconds: limit, elapsed_seconds: elapsed, memory_per_node_bytes: memory } = job;
  const peak = measured(job.peak_memory);
  if (memory && !job.memory_limit_enforced) peak.remark = `${peak.remark ?? ""} Nothing enforces the request on this cluster.`;
  return [
    usedCard("CPU time", { ...measured(job.cpu_time), unit: "seconds", share: job.cpu_efficiency, asked: job.cpus && `${plural(job.cpus, "CPU")} asked for` }),
    usedCard("Peak memory", { ...peak, unit: "bytes", share: job.memory_efficiency, asked: memory && `${figure(memory, "bytes")} asked for on a node` }),
    usedCard("Elapsed", { used: elapsed, unit: "seconds", share: limit && elapsed != null ? elapsed / limit : null, asked: limit ? `${span(limit)} allowed` : "no time limit" }),
  ];
}

/** A chart panel of the job's run. Each of `lines` has a name, a colour and a function from time to value. */
function runChart(title, unit, [start, end], lines, asked) {
  const room = (end - start) / 25;
  const range = [start - room, end + room];
  const times = Array.from({ length: CHART_STEPS + 1 }, (_, index) => range[0] + (index * (range[1] - range[0])) / CHART_STEPS);
  const series = [...lines, ...(asked ? [{ name: "asked for", limit: true, at: () => asked }] : [])].map(
    ({ at, ...rest }) => ({ labels: {}, unit, ...rest, values: times.map((time) => at(time) ?? null) }),
  );
  return { title, type: "timeseries", unit, range, data: { times, series, stack: false, states: [] } };
}

/** Straight lines between samples, each held for a little while at either end so that a lone one shows. */
const between = (points, hold) => (time) => {
  const next = points.findIndex(([at]) => at >= time);
  const [a, b] = [points.at(next < 0 ? -1 : Math.max(0, next - 1)), points.at(next)];
  if (a === b) return Math.abs(time - a[0]) <= hold ? a[1] : null;
  return a[1] + ((b[1] - a[1]) * (time - a[0])) / (b[0] - a[0]);
};

const jobCharts = { cpu: chartWidget(), memory: chartWidget() };

function chartCards({ job, cpu = [], nodes = [] }) {
  const start = epoch(job.start_time);
  if (!start) return [];
  const sampled = nodes.filter(({ memory }) => memory.length);
  const ended = job.finished ? epoch(job.end_time) : view.report.end;
  const end = Math.max(start + 0.01, ended, cpu.at(-1)?.[1] ?? 0, ...sampled.map(({ memory }) => memory.at(-1)[0]));
  const cores = { name: "used", color: "blue", at: (time) => cpu.find(([from, to]) => from <= time && time <= to)?.[2] };
  const color = sampled.length === 1 ? "teal" : null;
  const memory = sampled.map(({ node, memory }) => ({ name: node, labels: { node }, color, at: between(memory, (end - start) / 100) }));
  const { peak_memory: peak } = job;
  if (peak && peak.source !== "samples") {
    const at = (time) => (start <= time && time <= end ? peak.value : null);
    memory.push({ name: peak.lower_bound ? "peak, at least" : "peak", color: "purple", limit: sampled.length > 0, at });
  }
  const chart = (widget, title, unit, lines, asked, note) => {
    if (!lines.length) return null;
    widget.update(runChart(title, unit, [start, end], lines, asked));
    return jobCard(title, 12, widget.element, note && el("p.note", note));
  };
  const byNode = nodes.filter((use) => use.cpu_seconds != null).map((use) => `${use.node} ${figure(use.cpu_seconds, "seconds")}`);
  const cpuNote = job.nodes.length > 1 && byNode.length ? `CPU time by node, as far as scrapes saw it: ${byNode.join(", ")}.` : cpu.length === 1 && "Only its mean is known.";
  return [
    chart(jobCharts.cpu, "CPU over time", "cores", cpu.length ? [cores] : [], job.cpus, cpuNote),
    chart(jobCharts.memory, "Memory over time", "bytes", memory, job.memory_per_node_bytes, !sampled.length && "No scrape saw it run, so only its peak is known."),
  ];
}

function outputCards(job) {
  return [job, ...job.earlier_runs].flatMap((run) => {
    const of = run === job ? "" : ` in run ${run.restarts + 1}`;
    const tail = (what, file, text) => text && jobCard(`The end of its ${what}${of}`, 24, el("p.note", file), el("pre", { tabindex: 0 }, text));
    return [tail("output", run.output_file, run.output_tail), run.error_file !== run.output_file && tail("errors", run.error_file, run.error_tail)];
  });
}

function recordCard(job) {
  const facts = {
    "Plain id": String(job.job_id) !== job.id && job.job_id,
    SLUID: job.sluid,
    Tasks: job.tasks > 1 && job.tasks,
    QOS: job.qos,
    Priority: job.priority,
    GRES: job.gres,
    Licences: job.licenses,
    Comment: job.comment,
    "Working directory": job.work_dir,
    "Output file": job.output_file,
    "Error file": job.error_file !== job.output_file && job.error_file,
  };
  const known = Object.entries(facts).filter(([, value]) => value || value === 0);
  const namesakes = view.jobs.ids.get(job.id).filter((page) => page.job !== job);
  const links = namesakes.map((page) => el("a", { href: jobAddress(page) }, `submitted at ${moment(firstSubmit(page.job))}`));
  if (links.length) known.push(["Others with this id", separated(links)]);
  return jobCard("Record", 24, el("dl", known.map(([name, value]) => el("div", el("dt", name), el("dd", value)))));
}

function linesCard({ job, lines = [], lines_left_out: leftOut, cut }) {
  const all = `\`sind job logs ${job.id}\``;
  const note = cut
    ? `The page had no room for this job's charts, output and log lines; see \`sind job status ${job.id}\` and ${all}.`
    : leftOut ? `Without the first ${plural(leftOut, "line")}; ${all} has them.` : !lines.length && "No line of this period names the job.";
  return jobCard("Log lines", 24, lines.length > 0 && el("div.lines", { tabindex: 0 }, lines.map((line) => lineRow(line))), note && el("p.note", prose(note)));
}

let jobDrawn = null;

function writeJob(page) {
  // A refresh that brings nothing new leaves the reader's place and selection alone.
  const content = JSON.stringify(page);
  if (content === jobDrawn) return;
  jobDrawn = content;
  const { job } = page;
  const about = [job.user, job.account && `account ${job.account}`, `partition ${job.partition}`].filter(Boolean).join(" · ");
  const advice = job.advice && el("p.advice", el("b", "Advice: "), sentence(job.advice));
  const cards = [endingCard(job), waitingCard(page), ...outputCards(job), ...usedCards(job), advice, ...chartCards(page), linesCard(page), recordCard(job)];
  byId("job").replaceChildren(
    el("div.heading", el("h1", el("span", "Job "), `${job.id} ${job.name}`), stateBadge(job), el("p", about), el("a.back", { href: "#job-list" }, "All jobs")),
    el("div.grid", cards),
  );
}

/** The job that the address names, as #job/ID or #job/ID/SUBMITTED. */
function addressedJob() {
  const [kind, id, time] = location.hash.split("/");
  try {
    return kind === "#job" ? jobAt(decodeURIComponent(id), time ? time - 1 : undefined) : undefined;
  } catch {
    return undefined; // not an address of ours
  }
}
