// Figures and times as text.

/** Shows `words in backticks` as code. */
const prose = (text) => text.split("`").map((part, index) => (index % 2 ? el("code", part) : part));

const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const SINGULARS = new Map([["errors", "error"], ["warnings", "warning"], ["processes", "process"]]);
const counted = ({ name, value }) => (value === 1 && SINGULARS.get(name)) || name;
const naturally = new Intl.Collator("en", { numeric: true }).compare;

function digits(value) {
  const size = Math.abs(value);
  const decimals = size >= 100 ? 0 : size >= 10 ? 1 : size >= 0.1 ? 2 : 3;
  if (size > 0 && size < 0.0005) return value > 0 ? "<0.001" : ">-0.001";
  return value.toLocaleString("en", { maximumFractionDigits: decimals });
}

const BYTES = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"].map((name, power) => [1024 ** power, name]);
const SECONDS = [[1e-6, "µs"], [1e-3, "ms"], [1, "s"], [60, "min"], [3600, "h"], [86400, "d"]];
const scaled = (ladder, factor, suffix = "") => ladder.map(([size, name]) => [size / factor, name + suffix]);
const LADDERS = {
  bytes: BYTES,
  MiB: scaled(BYTES, 1024 ** 2),
  "bytes/s": scaled(BYTES, 1, "/s"),
  seconds: SECONDS,
  microseconds: scaled(SECONDS, 1e-6),
  ratio: [[0.01, "%"]],
  cores: [[1, "cores"]],
  "per minute": [[1, "/min"]],
};

/** The size and name of the multiple of `unit` that suits a value. */
function multiple(value, unit) {
  const ladder = LADDERS[unit] ?? [[1, ""]];
  const fits = ([size]) => size <= (Math.abs(value) || 1) * 1.000001;
  return ladder.findLast(fits) ?? ladder[0];
}

/** A value as its number and its unit. */
function parts(value, unit) {
  if (unit === "time") return [moment(value / 1000), ""];
  const [size, name] = multiple(value, unit);
  const number = digits(value / size);
  return [number, name === "cores" && number === "1" ? "core" : name];
}

const figure = (value, unit) => (value == null ? "–" : parts(value, unit).join(" ").trim());

const iso = (seconds) => new Date(Math.round(seconds * 1000)).toISOString();
const day = (seconds) => iso(seconds).slice(0, 10);
const clock = (seconds) => iso(seconds).slice(11, 19);

function span(seconds) {
  const whole = Math.round(seconds);
  const units = [[86400, "d"], [3600, "h"], [60, "min"], [1, "s"]];
  const first = Math.max(0, units.findIndex(([size]) => whole >= size || size === 1));
  return units
    .map(([size, name], index) => [Math.floor((index ? whole % units[index - 1][0] : whole) / size), name])
    .slice(first, first + 2)
    .filter(([count], index) => count || !index)
    .flat()
    .join("\u00a0");
}
