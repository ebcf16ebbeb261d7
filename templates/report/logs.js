// Log lines, filtered by node, unit, level, text and the zoom.

const PAGE_OF_LINES = 200;

function marked(text, wanted) {
  if (!wanted) return [text];
  return text.split(wanted).map((part, index) => (index % 2 ? el("mark", part) : part));
}

function lineRow(line, wanted) {
  const seconds = line.time / 1e9;
  return el(
    "div.line",
    { "data-level": line.level },
    el("time", moment(Math.floor(seconds)), el("small", iso(Math.floor(seconds * 1000) / 1000).slice(19, 23))),
    el("span.level", line.level),
    el("span.source", { title: line.node }, line.node),
    el("span.source", { title: line.unit }, line.unit.replace(/\.service$/, "")),
    el("span.message", marked(line.message, wanted)),
  );
}

function logsWidget() {
  const pickers = Object.fromEntries(
    ["node", "unit", "level"].map((label) => [label, el("select", { "aria-label": label, onchange: refilter })]),
  );
  const search = el("input", { type: "search", placeholder: "Search", "aria-label": "Search", oninput: refilter });
  const count = el("span.muted", { role: "status" });
  const list = el("div.lines", { tabindex: 0, onscroll: scrolled });
  const element = el("div", el("div.filters", search, Object.values(pickers), count), list);
  let lines = [], waiting = null, matching = [], wanted = null, zoomShown = null;

  function more() {
    const drawn = list.childElementCount;
    list.append(...matching.slice(drawn, drawn + PAGE_OF_LINES).map((line) => lineRow(line, wanted)));
  }

  function scrolled() {
    if (waiting && !reading()) refilter();
    else if (list.scrollTop + 2 * list.clientHeight > list.scrollHeight) more();
  }

  /** New lines wait while the reader has scrolled down or selected text. */
  function reading() {
    const selection = getSelection();
    return list.scrollTop > 0 || (!selection.isCollapsed && list.contains(selection.anchorNode));
  }

  function offer(label, chosen = pickers[label].value) {
    const values = [...new Set([chosen, ...lines.map((line) => line[label])])].filter(Boolean).sort(naturally);
    const offered = [...pickers[label].options].map(({ value }) => value);
    if (String(offered) !== String(["", ...values]) || !offered.length) {
      const options = values.map((value) => el("option", { value }, value));
      pickers[label].replaceChildren(el("option", { value: "" }, `All ${label}s`), ...options);
    }
    pickers[label].value = chosen;
  }

  function refilter() {
    if (waiting) [lines, waiting] = [waiting, null];
    for (const label in pickers) offer(label);
    const chosen = Object.entries(pickers).filter(([, picker]) => picker.value);
    const [from, to] = view.zoom ?? [-Infinity, Infinity];
    zoomShown = view.zoom;
    wanted = search.value ? new RegExp(`(${search.value.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "iu") : null;
    matching = lines.filter(
      (line) =>
        chosen.every(([label, picker]) => line[label] === picker.value) &&
        line.time / 1e9 >= from &&
        line.time / 1e9 <= to &&
        (!wanted || wanted.test(line.message)),
    );
    const all = plural(lines.length, "line");
    count.textContent = matching.length === lines.length ? all : `${matching.length.toLocaleString("en")} of ${all}`;
    list.replaceChildren();
    list.scrollTop = 0;
    more();
  }

  return {
    element,
    repaint: () => zoomShown === view.zoom || refilter(),
    update(panel) {
      waiting = panel.data.lines;
      if (!reading()) refilter();
    },
    showNode(node) {
      offer("node", node);
      pickers.unit.value = pickers.level.value = search.value = "";
      refilter();
      element.closest(".card")?.scrollIntoView();
    },
  };
}
