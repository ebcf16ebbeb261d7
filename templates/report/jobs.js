// The list of jobs, and the links to a job's page.

const epoch = (stamp) => (stamp ? Date.parse(stamp) / 1000 : null);
const firstSubmit = (job) => epoch((job.earlier_runs[0] ?? job).submit_time);
const stateWords = ({ state }) => state.toLowerCase().replaceAll("_", " ");

const STATE_COLORS = { COMPLETED: "green", RUNNING: "blue", COMPLETING: "purple", CANCELLED: "yellow", REQUEUED: "yellow", PREEMPTED: "yellow" };
const stateColor = (job) => STATE_COLORS[job.state] ?? (job.finished ? "red" : "gray");
const stateBadge = (job) => el("span.state", { style: `--c: var(--${stateColor(job)})` }, stateWords(job));

/** `pages` are those of the payload. Each is found by Slurm's id and by its plain number, oldest first. */
function setJobs({ pages, total }) {
  const ids = new Map();
  for (const page of [...pages].sort((a, b) => firstSubmit(a.job) - firstSubmit(b.job))) {
    for (const id of new Set([page.job.id, String(page.job.job_id)])) ids.set(id, [...(ids.get(id) ?? []), page]);
  }
  view.jobs = { pages, total, ids };
}

/** Slurm may use an id again, so this gives the job that had it at that time. */
function jobAt(id, time = Infinity) {
  const pages = view.jobs.ids.get(id) ?? [];
  return pages.findLast(({ job }) => firstSubmit(job) <= time + 1) ?? pages[0];
}

function jobAddress(page) {
  const { id } = page.job;
  return `#job/${encodeURIComponent(id)}${jobAt(id) === page ? "" : `/${firstSubmit(page.job)}`}`;
}

/** A link to the page of the job with this id, or just the text if it has none. */
function jobLink(id, time, text = id) {
  const page = jobAt(id, time);
  return page ? el("a", { href: jobAddress(page), title: `The page of job ${page.job.id}` }, text) : text;
}

/** The job that a timeline's series stands for at that time: its own, or one that its node had. */
function jobUnder({ labels }, time, slack) {
  if (labels.job_id) return jobAt(labels.job_id, time);
  const had = ({ nodes, start_time, end_time, finished }) =>
    nodes.includes(labels.node) && epoch(start_time) <= time + slack && (!finished || time - slack <= epoch(end_time));
  const pages = view.jobs.pages.filter(({ job }) => [job, ...job.earlier_runs].some(had));
  return pages.findLast(({ job }) => stateColor(job) === "red") ?? pages.at(-1);
}

const JOB_COLUMNS = [
  [{ name: "Job", label: "job_id" }, (job) => job.id],
  [{ name: "Name", label: "name" }, (job) => job.name],
  [{ name: "User", label: "username" }, (job) => job.user],
  [{ name: "State", label: "state" }, (job) => job.state + (job.reason ? ` (${job.reason})` : "")],
  [{ name: "Exit code", unit: "count" }, (job) => job.exit_code],
  [{ name: "Nodes", label: "nodes" }, (job) => job.nodes.join(", ") || "–"],
  [{ name: "Submitted", unit: "time" }, (job) => 1000 * epoch(job.submit_time)],
  [{ name: "Wait", unit: "seconds" }, (job) => job.wait_seconds],
  [{ name: "Elapsed", unit: "seconds" }, (job) => job.elapsed_seconds],
];

/** Every job, in one table that is searched by words. Those that failed come first. */
function jobListCard() {
  const table = tableWidget();
  const search = el("input", { type: "search", placeholder: "Id, name, user, state or node", "aria-label": "Find a job", oninput: refilter });
  const count = el("span.muted", { role: "status" });
  const note = el("p.note");
  const element = el("article.card", { id: "job-list" }, el("div.filters", el("h4", "Find a job"), search, count), table.element, note);

  function refilter() {
    const { pages, total } = view.jobs;
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const failed = (job) => stateColor(job) === "red";
    const rows = pages
      .map(({ job }) => job)
      .sort((a, b) => failed(b) - failed(a))
      .map((job) => JOB_COLUMNS.map(([, cell]) => cell(job)))
      .filter((row) => words.every((word) => row.some((cell) => typeof cell === "string" && cell.toLowerCase().includes(word))));
    table.update({ data: { columns: JOB_COLUMNS.map(([column]) => column), rows, states: [] } });
    count.textContent = `${rows.length < pages.length ? `${rows.length.toLocaleString("en")} of ` : ""}${plural(pages.length, "job")}`;
    note.hidden = pages.length === total;
    note.replaceChildren(...prose(`${plural(total - pages.length, "job")} did not fit into this page. \`sind job list\` has all.`));
    element.hidden = !total;
  }

  return { element, update: refilter };
}
