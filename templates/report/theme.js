// The colours, their light and dark themes, and the tooltip. The page supplies `repaint`.

const themed = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const PALETTE = ["blue", "orange", "teal", "purple", "green", "pink", "yellow", "sky", "brown", "lime"];

const swatch = (color, dashed) => el(dashed ? "i.swatch.dashed" : "i.swatch", { style: `--c: var(--${color})` });

function showTip(pointer, ...content) {
  const tip = byId("tip");
  tip.replaceChildren(...content.flat());
  tip.hidden = false;
  const place = (at, size, room) => Math.max(4, at + 14 + size > room - 4 ? at - 14 - size : at + 14);
  tip.style.left = `${place(pointer.clientX, tip.offsetWidth, document.documentElement.clientWidth)}px`;
  tip.style.top = `${place(pointer.clientY, tip.offsetHeight, innerHeight)}px`;
}

function hideTip() {
  byId("tip").hidden = true;
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");

function setTheme(dark) {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  repaint();
}

prefersDark.addEventListener("change", () => setTheme(prefersDark.matches));
byId("theme").addEventListener("click", () => setTheme(document.documentElement.dataset.theme !== "dark"));
