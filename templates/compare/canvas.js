// What the charts share. They draw on canvases, which stay fast with tens of thousands of jobs.

const LEFT = 76, RIGHT = 14, AXIS = 20;
const STEPS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400];

function duration(seconds) {
  if (seconds < 120) return `${Number(seconds.toFixed(1))}s`;
  const [size, name, part, partName] = seconds < 3600 ? [60, "m", 1, "s"] : [3600, "h", 60, "m"];
  const parts = Math.round(seconds / part);
  const rest = parts % (size / part);
  return `${Math.floor(parts / (size / part))}${name}${rest ? rest + partName : ""}`;
}

const largest = (values) => values.reduce((most, value) => Math.max(most, value), 0);

/** Clears a canvas, and gives a pen that counts in CSS pixels, with the place of a time and the reverse. */
function surface(canvas, [from, to], left = LEFT) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = `11.5px ${getComputedStyle(document.body).fontFamily}`;
  pen.textBaseline = "middle";
  const scale = (width - left - RIGHT) / (to - from);
  return { pen, width, height, from, to, x: (time) => left + (time - from) * scale, time: (x) => from + (x - left) / scale };
}

function label(pen, text, x, y, align, most) {
  pen.fillStyle = themed("muted");
  pen.textAlign = align;
  pen.fillText(text, x, y, most);
}

function timeAxis({ pen, width, height, from, to, x }) {
  const wanted = ((to - from) * 80) / width;
  const step = STEPS.find((size) => size >= wanted) ?? Math.ceil(wanted / 86400) * 86400;
  for (let tick = Math.ceil(from / step); tick * step <= to; tick++) {
    pen.fillStyle = themed("grid");
    pen.fillRect(Math.round(x(tick * step)), 0, 1, height - AXIS);
    label(pen, duration(tick * step), x(tick * step), height - AXIS / 2, "center");
  }
}

const tipRow = (color, name, value) => el("div.row", swatch(color), el("span", name), el("b", value));
