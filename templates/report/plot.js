// A chart panel: draws when it is near the screen, and has its own legend and tooltip.

const MOST_IN_TIP = 14;

function chartWidget() {
  const plot = el("div.plot", { role: "img" });
  const cursor = el("div.cursor", { hidden: "" });
  const rows = el("div.rows");
  const legend = el("div.legend");
  const frame = el("div.frame", rows, el("div.canvas", plot, cursor));
  let panel, alone = null, stale = true, near = false, listening = false;

  const timeline = () => panel.type === "timeline";
  const shown = () => panel.data.series.filter(({ name }) => alone === null || name === alone);

  async function draw() {
    const library = await plotly;
    if (!stale || !panel || !plot.clientWidth) return;
    stale = false;
    const stack = layers(panel.data, shown());
    const traces = (timeline() ? timelineTraces : panel.type === "bars" ? barTraces : lineTraces)(panel, stack);
    const yaxis = timeline() ? { range: [-stack.length, 0], visible: false } : valueAxis(panel, stack);
    const settings = { displayModeBar: false, doubleClick: false, showTips: false, showAxisDragHandles: false };
    await library.react(plot, traces, layout(plot, panel, yaxis), settings);
    if (listening) return;
    listening = true;
    // plotly covers the page while the button is down, and sends a click of its own if there was no drag.
    plot.addEventListener("click", (click) => {
      const { job } = locate(click);
      if (job) location.hash = jobAddress(job);
    });
    plot.on("plotly_doubleclick", () => zoomTo(null));
    plot.on("plotly_relayout", ({ "xaxis.range[0]": from, "xaxis.range[1]": to }) => {
      if (from && to) zoomTo([from, to].map(fromAxis));
    });
  }

  function repaint() {
    stale = true;
    if (near) draw();
  }

  function writeLegend() {
    const { data } = panel;
    if (timeline()) {
      const used = data.states.filter(({ value }) => data.series.some(({ values }) => values.includes(value)));
      legend.replaceChildren(...used.map(({ text, color }) => el("span", swatch(color), text)));
      return;
    }
    const single = (name) => () => {
      alone = alone === name ? null : name;
      writeLegend();
      repaint();
    };
    const entry = (series) => {
      // The last bar says little. Bars that count things have a sum; others have no one figure.
      const sum = series.unit === "count" ? series.values.reduce((a, b) => a + b, 0) : null;
      const value = panel.type === "bars" ? sum : series.values.at(-1);
      const state = { "aria-pressed": alone === null || alone === series.name, onclick: single(series.name) };
      const last = value != null && el("b", figure(value, series.unit));
      const button = el("button", state, swatch(colorOf(series), series.limit), series.name, last);
      return jobAt(series.labels.job_id) ? el("span", button, jobLink(series.labels.job_id, undefined, "↗")) : button;
    };
    legend.replaceChildren(...data.series.map(entry));
  }

  /** The time under the pointer, the seconds to a pixel, and a timeline's row and job there. */
  function locate(pointer) {
    const box = plot.getBoundingClientRect();
    const { l, r } = marginOf(panel);
    const [from, to] = rangeOf(panel);
    const pixel = (to - from) / (box.width - l - r);
    const time = from + (pointer.clientX - box.left - l) * pixel;
    const under = timeline() && panel.data.series[Math.floor((pointer.clientY - box.top) / ROW_HEIGHT)];
    const job = under && showsJobs() && jobUnder(under, time, Math.max(stepOf(panel.data), pixel));
    return { box, time, pixel, under, job, inside: from <= time && time <= to };
  }

  const showsJobs = () => panel.data.states.some(({ text }) => text === "completed") || panel.data.series.some(({ labels }) => labels.job_id);

  function point(pointer) {
    const { box, time, pixel, under, job, inside } = locate(pointer);
    if (!inside) return leave();
    const { data } = panel;
    const round = panel.type === "bars" ? Math.ceil : Math.floor;
    const index = Math.min(data.times.length - 1, Math.max(0, round((time - data.times[0]) / stepOf(data))));
    const row = (color, name, value) => el("div.row", swatch(color), el("span", name), el("b", value));
    let known = shown().filter(({ values }) => values[index] != null);
    let lines;
    if (timeline()) {
      known = known.filter((series) => series === under);
      lines = known.map(({ name, values }) => row(stateOf(data, values[index]).color, name, stateOf(data, values[index]).text));
      if (job) lines.push(el("div.muted", `Click for job ${job.job.id} ${job.job.name}`));
    } else {
      known.sort((a, b) => b.values[index] - a.values[index]);
      lines = known.slice(0, MOST_IN_TIP).map((each) => row(colorOf(each), each.name, figure(each.values[index], each.unit)));
    }
    if (known.length > MOST_IN_TIP) lines.push(el("div.muted", `and ${known.length - MOST_IN_TIP} more`));
    const close = view.report.events.filter((event) => Math.abs(event.time - time) <= 6 * pixel);
    const events = close.map((event) => el("div.event", { style: `--c: var(--${event.color})` }, event.text));
    showTip(pointer, el("div.muted", moment(data.times[index])), lines, events);
    cursor.hidden = false;
    cursor.style.left = `${pointer.clientX - box.left}px`;
  }

  function leave() {
    cursor.hidden = true;
    hideTip();
  }

  plot.addEventListener("pointermove", point);
  plot.addEventListener("pointerdown", point);
  plot.addEventListener("pointerleave", (pointer) => pointer.pointerType === "touch" || leave());
  new ResizeObserver(repaint).observe(plot);
  const onScreen = (entries) => (near = entries.at(-1).isIntersecting) && draw();
  new IntersectionObserver(onScreen, { rootMargin: "500px" }).observe(frame);

  return {
    element: el("div.chart", frame, legend),
    repaint,
    draw,
    update(next) {
      panel = next;
      const { series } = panel.data;
      if (!series.some(({ name }) => name === alone)) alone = null;
      plot.setAttribute("aria-label", `Chart of ${panel.title}`);
      if (timeline()) {
        plot.style.height = `${series.length * ROW_HEIGHT + MARGIN.b}px`;
        rows.replaceChildren(...series.map(({ name, labels }) => el("div", { title: name }, jobLink(labels.job_id, undefined, name))));
      }
      writeLegend();
      repaint();
    },
  };
}
