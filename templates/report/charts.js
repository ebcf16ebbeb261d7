// Lines, bars and state timelines, drawn by plotly.js. It is given no text of the data, as it reads markup.

const plotly = (async () => {
  document.head.append(el("script", await unpacked(byId("library").textContent)));
  return window.Plotly;
})();

const MARGIN = { l: 58, r: 8, t: 8, b: 24 };
const ROW_HEIGHT = 24;
// More events than these would hide a chart. A zoom brings their marks back.
const MOST_MARKS = 60;

const toAxis = (seconds) => iso(seconds).slice(0, -1);
const fromAxis = (text) => Date.parse(`${text.replace(" ", "T")}${text.includes(" ") ? "" : "T00:00"}Z`) / 1000;
const stepOf = ({ times }) => (times.length > 1 ? times[1] - times[0] : view.report.end - view.report.start);
const faded = (color, alpha) => themed(color) + Math.round(alpha * 255).toString(16).padStart(2, "0");

/** The first and last index of each run of values that `same` holds together. */
function runs(values, same = () => true) {
  const found = [];
  values.forEach((value, index) => {
    if (value == null) return;
    if (index && values[index - 1] != null && same(value, values[index - 1])) found.at(-1)[1] = index;
    else found.push([index, index]);
  });
  return found;
}

/** The outline of a run. A count holds until the next sample; a lone sample gets a little width. */
function outline(data, values, [first, last], stepped) {
  const points = [];
  if (first === last) points.push([data.times[first] - stepOf(data) / 2, values[first]]);
  for (let index = first; index <= last; index++) {
    if (stepped && index > first) points.push([data.times[index], values[index - 1]]);
    points.push([data.times[index], values[index]]);
  }
  if (stepped) points.push([data.times[last + 1] ?? rightEdge(), values[last]]);
  return points;
}

function path(pieces, style) {
  const points = pieces.flatMap((piece) => [...piece, [null, null]]);
  const x = points.map(([time]) => time && toAxis(time));
  return { type: "scatter", mode: "lines", x, y: points.map(([, value]) => value), ...style };
}

/** Each series with the floor it stands on and its top. Stacking is done here, so that a gap stays a gap. */
function layers(data, shown) {
  const zero = data.times.map(() => 0);
  let height = zero;
  return shown.map((series) => {
    const floor = data.stack && !series.limit ? height : zero;
    const top = series.values.map((value, index) => (value == null ? null : value + floor[index]));
    if (floor === height && data.stack && !series.limit) height = top.map((value, index) => value ?? floor[index]);
    return { series, floor, top };
  });
}

function lineTraces(panel, stack) {
  const { data } = panel;
  const stepped = ["count", "MiB"].includes(panel.unit);
  const few = stack.filter(({ series }) => !series.limit).length <= 2;
  return stack.flatMap(({ series, floor, top }) => {
    const color = colorOf(series);
    const edge = (values, run) => outline(data, values, run, stepped);
    const tops = runs(top).map((run) => edge(top, run));
    const areas = runs(top).map((run, index) => [...tops[index], ...edge(floor, run).reverse()]);
    const area = (alpha) => path(areas, { fill: "toself", fillcolor: faded(color, alpha), line: { width: 0 } });
    const line = path(tops, { line: { color: themed(color), width: 1.6, dash: series.limit ? "4px,4px" : "solid" } });
    if (series.limit) return [line];
    return data.stack ? [area(0.78)] : few ? [area(0.12), line] : [line];
  });
}

/** A bar covers the step that leads up to its moment. Bars that are not stacked share the step. */
function barTraces({ data }, stack) {
  const step = stepOf(data) * 1000;
  const width = (step * 0.86) / (data.stack ? 1 : stack.length);
  return stack.map(({ series, floor }, index) => ({
    type: "bar",
    x: data.times.map(toAxis),
    y: series.values,
    base: floor,
    width,
    offset: -0.93 * step + (data.stack ? 0 : index * width),
    marker: { color: themed(colorOf(series)), line: { width: 0 } },
  }));
}

const stateOf = (data, value) =>
  data.states.find((state) => state.value === value) ?? { text: digits(value), color: "gray" };

function timelineTraces({ data }) {
  const boxes = new Map();
  data.series.forEach(({ values }, row) => {
    for (const [first, last] of runs(values, (a, b) => a === b)) {
      const [from, to] = [data.times[first], data.times[last + 1] ?? rightEdge()];
      const [low, high] = [-row - 0.86, -row - 0.14];
      const { color } = stateOf(data, values[first]);
      if (!boxes.has(color)) boxes.set(color, []);
      boxes.get(color).push([[from, low], [to, low], [to, high], [from, high]]);
    }
  });
  const style = (color) => ({ fill: "toself", fillcolor: faded(color, color === "gray" ? 0.3 : 0.8), line: { width: 0 } });
  return [...boxes].map(([color, pieces]) => path(pieces, style(color)));
}

/** Round ticks in the unit's own multiples: 256 MiB, not 268.4M. */
function valueAxis(panel, stack) {
  const [from, to] = rangeOf(panel);
  const step = stepOf(panel.data);
  const visible = (value, index) => value != null && Math.abs(panel.data.times[index] - (from + to) / 2) <= (to - from) / 2 + step;
  const values = stack.flatMap(({ top }) => top.filter(visible));
  const low = values.reduce((a, b) => Math.min(a, b), 0);
  const high = values.reduce((a, b) => Math.max(a, b), 0) || (low ? 0 : 1);
  const [size] = multiple(Math.max(high, -low), panel.unit);
  const rough = (high - low) / size / 4;
  const decade = 10 ** Math.floor(Math.log10(rough));
  const binary = /bytes|MiB/.test(panel.unit);
  let gap = size * (binary ? 2 ** Math.ceil(Math.log2(rough)) : decade * [1, 2, 5, 10].find((n) => n * decade >= rough));
  if (panel.unit === "count") gap = Math.max(1, gap);
  const tickvals = [];
  for (let index = Math.ceil(low / gap); index * gap <= high * 1.06; index++) tickvals.push(index * gap);
  const label = (value) => (!value ? "0" : panel.unit === "cores" ? digits(value) : figure(value, panel.unit));
  return { range: [low * 1.06, high * 1.06], tickvals, ticktext: tickvals.map(label), gridcolor: themed("grid") };
}

function marginOf({ type, unit }) {
  if (type === "timeline") return { ...MARGIN, l: 4, t: 0 };
  return { ...MARGIN, l: { count: 36, cores: 36, "bytes/s": 70 }[unit] ?? MARGIN.l };
}

function layout(plot, panel, yaxis) {
  const [from, to] = rangeOf(panel);
  const marks = view.report.events.filter(({ time }) => time >= from && time <= to);
  const axis = { zeroline: false, tickfont: { size: 11, color: themed("muted") }, automargin: false };
  return {
    width: plot.clientWidth,
    height: plot.clientHeight,
    margin: { ...marginOf(panel), pad: 4 },
    font: { family: getComputedStyle(document.body).fontFamily },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    showlegend: false,
    hovermode: false,
    barmode: "overlay",
    dragmode: view.dragZooms && !panel.range && "zoom",
    xaxis: {
      ...axis,
      type: "date",
      range: [from, to].map(toAxis),
      showgrid: false,
      tickangle: 0,
      nticks: Math.max(3, Math.floor(plot.clientWidth / (to - from < 10 ? 110 : 75))),
      tickformatstops: [
        { dtickrange: [null, 999], value: "%H:%M:%S.%L" },
        { dtickrange: [999, 59999], value: "%H:%M:%S" },
        { dtickrange: [59999, 43199999], value: "%H:%M" },
        { dtickrange: [43199999, null], value: "%m-%d %H:%M" },
      ],
    },
    yaxis: { ...axis, fixedrange: true, ...yaxis },
    shapes: (marks.length > MOST_MARKS ? [] : marks).map(({ time, color }) => ({
      type: "line", x0: toAxis(time), x1: toAxis(time), yref: "paper", y0: 0, y1: 1,
      line: { color: themed(color), width: 1.2, dash: "3px,3px" },
    })),
  };
}
