// The distribution of the waits, with a line for each repeat of each run.

function waitsChart(runs) {
  const canvas = el("canvas", { role: "img", "aria-label": "The distribution of the waits" });
  const longest = largest(runs.flatMap(({ waits }) => waits.map((sorted) => sorted.at(-1) ?? 0)));
  const left = 42, top = 8;
  let chart;

  function draw() {
    chart = surface(canvas, [0, Math.max(1, longest * 1.04)], left);
    const { pen, x, width, height, to } = chart;
    const y = (share) => top + (1 - share) * (height - AXIS - top);
    timeAxis(chart);
    for (const share of [0, 0.25, 0.5, 0.75, 1]) {
      pen.fillStyle = themed("grid");
      pen.fillRect(left, Math.round(y(share)), width - left - RIGHT, 1);
      label(pen, `${share * 100}%`, left - 8, y(share), "right");
    }
    for (const { color, waits } of runs) {
      pen.strokeStyle = themed(color);
      pen.lineWidth = waits.length > 1 ? 1.4 : 2;
      for (const sorted of waits.filter((each) => each.length)) {
        pen.beginPath();
        pen.moveTo(x(0), y(0));
        sorted.forEach((wait, before) => {
          pen.lineTo(x(wait), y(before / sorted.length));
          pen.lineTo(x(wait), y((before + 1) / sorted.length));
        });
        pen.lineTo(x(to), y(1));
        pen.stroke();
      }
    }
  }

  canvas.addEventListener("pointermove", (pointer) => {
    const time = Math.max(0, chart.time(pointer.offsetX));
    const row = ({ name, color, waits }) => {
      const all = waits.flat();
      return tipRow(color, name, all.length ? `${Math.round((100 * all.filter((wait) => wait <= time).length) / all.length)}%` : "–");
    };
    showTip(pointer, el("div.muted", `Started within ${duration(time)}`), runs.map(row));
  });
  canvas.addEventListener("pointerleave", hideTip);

  byId("waits").append(canvas, el("div.legend", runs.map(({ name, color }) => el("span", swatch(color), name))));
  return { draw };
}
