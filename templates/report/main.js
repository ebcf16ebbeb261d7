// Starts the page, and keeps a served one up to date.

let served = null;
let timer = null;
let latestRequest = 0;

let placeInReport = 0;

/** Shows the job that the address names, or else the report. Returns whether that changed which is shown. */
function route() {
  const page = addressedJob();
  const changed = byId("job").hidden === Boolean(page);
  if (page && changed) placeInReport = scrollY;
  byId("job").hidden = !page;
  byId("summary").hidden = byId("boards").hidden = Boolean(page);
  document.title = `${page ? `Job ${page.job.id} · ` : ""}${view.report.cluster} · sind report`;
  if (page) writeJob(page);
  hideTip();
  return changed;
}

function navigated() {
  const changed = route();
  if (addressedJob()) scrollTo(0, 0);
  // An entry of the history that was left for a job has its place; a new one has its anchor.
  else if (changed && history.state?.left) scrollTo(0, placeInReport);
  else if (changed) byId(location.hash.slice(1))?.scrollIntoView();
  if (!addressedJob()) history.replaceState({ left: true }, "");
  markSection();
}

async function show(payload) {
  setJobs(JSON.parse(await unpacked(payload.jobs)));
  // Cards above the reader may grow or shrink, so the first one in sight is put back where it was.
  const anchor = scrollY > 0 && [...document.querySelectorAll("#boards .card")].find((each) => each.getBoundingClientRect().bottom > 60);
  const top = anchor && anchor.getBoundingClientRect().top;
  const otherCluster = view.report && view.report.cluster !== payload.report.cluster;
  view.report = payload.report;
  view.firstScrape = findFirstScrape(view.report);
  served = payload.served;
  writeSummary();
  writeBoards();
  route();
  if (otherCluster) zoomTo(null);
  if (anchor?.isConnected) scrollBy(0, anchor.getBoundingClientRect().top - top);
  markSection();
  if (!served) return;
  const picker = byId("cluster");
  if (String([...picker.options].map(({ value }) => value)) !== String(served.clusters)) {
    picker.replaceChildren(...served.clusters.map((value) => el("option", { value }, value)));
  }
  picker.value = view.report.cluster;
  picker.hidden = byId("live").hidden = false;
}

const isLive = () => byId("live").getAttribute("aria-pressed") === "true";

function schedule() {
  clearTimeout(timer);
  byId("live").textContent = isLive() ? "Live" : "Paused";
  byId("live").title = isLive() ? `Refreshes every ${span(served.refresh)}; click to pause` : "Click to resume";
  if (isLive()) timer = setTimeout(() => (document.hidden ? schedule() : refresh()), served.refresh * 1000);
}

async function refresh(cluster = view.report.cluster) {
  clearTimeout(timer);
  const request = ++latestRequest;
  const query = new URLSearchParams({ cluster });
  let payload, trouble = "";
  try {
    const reply = await fetch(`report.json?${query}`);
    if (reply.ok) payload = await reply.json();
    else trouble = await reply.text();
  } catch {
    trouble = "sind dashboard does not answer; start it again";
  }
  if (request !== latestRequest) return;
  if (payload) {
    if (cluster !== view.report.cluster) history.replaceState(history.state, "", `?${query}${location.hash}`);
    await show(payload);
  }
  byId("cluster").value = view.report.cluster;
  byId("trouble").hidden = !trouble;
  byId("trouble").textContent = trouble && `Not updated since ${clock(view.report.end)} UTC: ${trouble}`;
  schedule();
}

function markSection() {
  const sections = [...document.querySelectorAll("#summary, .board")];
  const reached = sections.findLast((section) => section.getBoundingClientRect().top < 160) ?? sections[0];
  const current = addressedJob() ? byId("sind-jobs") : reached;
  [...byId("nav").children].forEach((link, index) => link.setAttribute("aria-current", sections[index] === current));
}

function toggle(id, changed) {
  byId(id).addEventListener("click", ({ currentTarget: button }) => {
    const pressed = button.getAttribute("aria-pressed") !== "true";
    button.setAttribute("aria-pressed", pressed);
    changed(pressed);
  });
}

byId("unzoom").addEventListener("click", () => zoomTo(null));
byId("cluster").addEventListener("change", ({ target }) => refresh(target.value));
toggle("live", (live) => (live ? refresh() : schedule()));
toggle("drag", (pressed) => {
  view.dragZooms = pressed;
  repaint();
});
addEventListener("scroll", () => (markSection(), hideTip()), { passive: true });

setTheme(prefersDark.matches);
await show(JSON.parse(byId("payload").textContent));
history.replaceState({ left: true }, "");
addEventListener("hashchange", navigated);
if (served) schedule();
if (location.hash) byId(location.hash.slice(1))?.scrollIntoView();

// Charts that are out of sight follow one by one, so that scrolling and printing find them drawn.
await plotly;
for (const widget of view.widgets) {
  await widget.draw();
  await new Promise((resume) => setTimeout(resume));
}
document.body.dataset.drawn = "true";
