// What all panels share: the report, the zoom and the colours of series.

const view = {
  report: null,
  jobs: null,
  zoom: null,
  dragZooms: !matchMedia("(pointer: coarse)").matches,
  widgets: [],
  // The moment of the first scrape. Until then a new cluster has only logs.
  firstScrape: null,
};

const firstWhere = ({ times, series }, test) => times.find((_, index) => series.some(({ values }) => test(values[index])));

function findFirstScrape({ dashboards, start, end }) {
  const charts = dashboards.flatMap(({ panels }) => panels).filter(({ type, data }) => data?.times && type !== "bars");
  const first = Math.min(...charts.map(({ data }) => firstWhere(data, (value) => value != null)));
  return first < end ? first : start;
}

/** A little past the end, so that a count which changed at the last sample can be seen. */
const rightEdge = () => view.report.end + (view.report.end - view.firstScrape) / 80;

/** The time that a chart shows: its own range, the zoom, or else all since the first scrape or its first bar. */
function rangeOf({ type, data, range }) {
  if (range) return range;
  const firstBar = type === "bars" ? firstWhere(data, Boolean) - stepOf(data) : NaN;
  return view.zoom ?? [firstBar < view.firstScrape ? firstBar : view.firstScrape, rightEdge()];
}

/** The time of day, and the date too where the report has more than one. */
function moment(seconds) {
  const { start, end } = view.report;
  return day(start) === day(end) ? clock(seconds) : `${day(seconds).slice(5)} ${clock(seconds)}`;
}

function repaint() {
  for (const widget of [...view.widgets, ...Object.values(jobCharts)]) widget.repaint?.();
}

function zoomTo(range) {
  const { start, end } = view.report;
  view.zoom = range && [Math.max(start, range[0]), Math.min(end, range[1])];
  if (view.zoom && !(view.zoom[0] < view.zoom[1])) view.zoom = null;
  const button = byId("unzoom");
  button.hidden = !view.zoom;
  if (view.zoom) button.textContent = `${view.zoom.map(clock).join(" – ")} ✕`;
  repaint();
}

// A node, user or job keeps its colour in every chart and over every refresh.
const colorsByLabels = new Map();

function colorOf(series) {
  if (series.color || series.limit) return series.color ?? "gray";
  const kind = Object.keys(series.labels).join();
  if (!colorsByLabels.has(kind)) colorsByLabels.set(kind, new Map());
  const taken = colorsByLabels.get(kind);
  if (!taken.has(series.name)) taken.set(series.name, PALETTE[taken.size % PALETTE.length]);
  return taken.get(series.name);
}

/** A node's name, which leads to its lines in the journal. */
function nodeLink(node) {
  const open = (click) => {
    click.preventDefault();
    if (addressedJob()) {
      history.pushState(null, "", "#sind-logs");
      route();
    }
    view.widgets.findLast((widget) => widget.board === "sind-logs" && widget.showNode)?.showNode(node);
  };
  return el("a", { href: "#sind-logs", title: "Logs of this node", onclick: open }, node);
}
