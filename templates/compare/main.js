// Starts a comparison's page, and keeps its timelines on one axis.

const charts = [];

function repaint() {
  for (const chart of charts) chart.draw();
}

const runs = JSON.parse(await unpacked(byId("payload").textContent));
for (const run of runs) run.byKey = new Map(run.jobs.map((job) => [job.key, job]));
const allJobs = runs.flatMap(({ jobs }) => jobs);
const whole = [0, largest(allJobs.map(({ spans }) => spans.at(-1)[1])) || 1];

// The job that a click in a table has marked. The pointer marks another only while it is on that.
let chosen = null;

function mark(key) {
  if (shared.marked === key) return;
  shared.marked = key;
  repaint();
}

const shared = {
  range: whole,
  marked: null,
  zoomTo(range) {
    const cut = range && [Math.max(whole[0], range[0]), Math.min(whole[1], range[1])];
    shared.range = cut && cut[1] - cut[0] > 0.1 ? cut : whole;
    byId("unzoom").hidden = shared.range === whole;
    byId("unzoom").textContent = `${shared.range.map(duration).join(" – ")} ✕`;
    repaint();
  },
  point(pointer, job) {
    mark(job?.key ?? chosen);
    if (!job) return hideTip();
    const row = ({ name, color, byKey }) => {
      const same = byKey.get(job.key);
      return tipRow(color, name, same ? `waited ${duration(same.wait)}` : "did not run");
    };
    const [start, end] = job.spans.at(-1);
    const facts = `${job.user}, ${job.cpus} CPU${job.cpus === 1 ? "" : "s"}, ran ${duration(end - start)}, ${job.state.toLowerCase()}`;
    showTip(pointer, el("b", `Job ${job.id}: ${job.name}`), el("div.muted", facts), runs.map(row));
  },
};

/** The values of a field of the jobs, the most frequent first. */
function valuesOf(field) {
  const counts = new Map();
  for (const job of allJobs) counts.set(job[field], (counts.get(job[field]) ?? 0) + 1);
  return [...counts].sort(([, a], [, b]) => b - a).map(([value]) => value);
}

// The first two colours are those of the first two runs.
const JOB_COLORS = [...PALETTE.slice(2), ...PALETTE.slice(0, 2)];

function colorBy(field) {
  const values = valuesOf(field);
  const shown = values.slice(0, JOB_COLORS.length).sort(new Intl.Collator("en", { numeric: true }).compare);
  const colors = new Map(shown.map((value, at) => [value, JOB_COLORS[at]]));
  shared.colorOf = (job) => colors.get(job[field]) ?? "gray";
  const entries = [...colors, ...(values.length > shown.length ? [["others", "gray"]] : [])];
  byId("job-legend").replaceChildren(...entries.map(([value, color]) => el("span", swatch(color), value)));
  byId("color-by").value = field;
  repaint();
}

const FIELDS = { name: "name", user: "user", size: "CPUs", state: "state" };
const tellsApart = (field) => valuesOf(field).length > 1 && valuesOf(field).length <= JOB_COLORS.length;
byId("color-by").append(...Object.entries(FIELDS).map(([value, text]) => el("option", { value }, text)));
byId("color-by").addEventListener("change", ({ target }) => colorBy(target.value));
byId("unzoom").addEventListener("click", () => shared.zoomTo(null));
addEventListener("scroll", hideTip, { passive: true });

const movedRows = [...document.querySelectorAll(".moved tbody tr")];
for (const row of movedRows) {
  row.addEventListener("click", () => {
    const key = row.firstElementChild.textContent;
    chosen = chosen === key ? null : key;
    for (const each of movedRows) each.setAttribute("aria-selected", each.firstElementChild.textContent === chosen);
    mark(chosen);
    if (chosen !== null) byId("schedules").scrollIntoView();
  });
}

setTheme(prefersDark.matches);
const timelines = runs.map((run) => timeline(run, shared));
shared.mostRows = largest(timelines.map(({ rows }) => rows));
shared.longestQueue = largest(timelines.map(({ longestQueue }) => longestQueue));
byId("timelines").append(...timelines.map(({ element }) => element));
charts.push(...timelines, waitsChart(runs));
colorBy(Object.keys(FIELDS).find(tellsApart) ?? "user");
addEventListener("resize", repaint);
document.body.dataset.drawn = "true";
