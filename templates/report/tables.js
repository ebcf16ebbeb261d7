// Figures, sortable tables and the matrix.

const PAGE_OF_ROWS = 250;

function statBody({ data }) {
  if (data.show === "name") return el("div.figures", data.figures.map(({ name }) => el("strong.name", name)));
  const limit = data.figures.find((each) => each.limit);
  const own = data.figures.filter((each) => !each.limit);
  const one = ({ name, value, unit, tone, labels }) => {
    const [number, suffix] = parts(value, unit);
    const caption = limit && own.length === 1 ? `${name} of ${figure(limit.value, limit.unit)}` : counted({ name, value });
    const text = el("strong", number, suffix && el("small", ` ${suffix}`));
    return el("div.figure", { "data-tone": tone }, text, el("span", jobLink(labels.job_id, undefined, caption)));
  };
  if (!limit || own.length !== 1) return el("div.figures", data.figures.map(one));
  const share = limit.value ? Math.min(1, own[0].value / limit.value) : 0;
  return el("div", el("div.figures", one(own[0])), el("div.meter", el("i", { style: `width: ${share * 100}%` })));
}

function statWidget() {
  const element = el("div");
  return { element, update: (panel) => element.replaceChildren(statBody(panel)) };
}

/** `time` is a moment of the row, which tells apart the jobs of one id. */
function labelCell({ label }, value, time) {
  const content = !value ? "(none)" : label === "node" ? nodeLink(value) : label === "job_id" ? jobLink(value, time) : value;
  return el(value?.length > 20 ? "td.label.long" : "td.label", content);
}

/** Empty columns only take room. So do those that keep runs apart which their times tell apart as well. */
function withoutNeedlessColumns(data) {
  const needed = ({ label }, index) => {
    if (label) return label !== "cluster_created" && label !== "sluid";
    return data.states.length || !data.rows.length || data.rows.some((row) => row[index] != null);
  };
  const kept = data.columns.map(needed);
  const keep = (_, index) => kept[index];
  return { ...data, columns: data.columns.filter(keep), rows: data.rows.map((row) => row.filter(keep)) };
}

function tableCell(data, column, value, time) {
  if (column.label) return labelCell(column, value, time);
  if (value == null) return el("td.muted", data.states.length ? "" : "–");
  if (data.states.length) {
    const { text, color } = stateOf(data, value);
    return el("td", el("span.state", { style: `--c: var(--${color})` }, text));
  }
  const reached = (threshold) => threshold != null && value >= threshold;
  const tone = reached(column.bad) ? "bad" : reached(column.warn) ? "warn" : null;
  return el(value ? "td" : "td.muted", { "data-tone": tone }, figure(value, column.unit));
}

function tableWidget() {
  const head = el("tr");
  const body = el("tbody");
  const element = el("div.scroll", { tabindex: 0, onscroll: scrolled }, el("table", el("thead", head), body));
  let data, columnsDrawn, order = null, rows = [];

  function row(cells) {
    const time = cells[data.columns.findIndex(({ unit }) => unit === "time")];
    return el("tr", cells.map((value, index) => tableCell(data, data.columns[index], value, time ? time / 1000 : undefined)));
  }

  function scrolled() {
    const drawn = body.childElementCount;
    if (element.scrollTop + 2 * element.clientHeight > element.scrollHeight) body.append(...rows.slice(drawn, drawn + PAGE_OF_ROWS).map(row));
  }

  /** Sorts by value, not by text, and keeps what was not measured at the end. */
  function sorted() {
    const index = data.columns.findIndex(({ name }) => name === order?.name);
    if (index < 0) return data.rows;
    const compare = data.columns[index].label ? naturally : (a, b) => a - b;
    return [...data.rows].sort(({ [index]: a }, { [index]: b }) =>
      a == null || b == null ? (a == null) - (b == null) : order.sign * compare(a, b),
    );
  }

  function sortBy(column) {
    const sign = order?.name === column.name ? -order.sign : column.label ? 1 : -1;
    order = { name: column.name, sign };
    write();
  }

  function write() {
    const columns = JSON.stringify(data.columns);
    if (columns !== columnsDrawn) {
      columnsDrawn = columns;
      const title = (column) => el("button", { onclick: () => sortBy(column) }, column.name);
      head.replaceChildren(...data.columns.map((column) => el(column.label ? "th.label" : "th", title(column))));
    }
    data.columns.forEach(({ name }, index) => {
      const direction = name !== order?.name ? "none" : order.sign > 0 ? "ascending" : "descending";
      head.children[index].setAttribute("aria-sort", direction);
    });
    rows = sorted();
    body.replaceChildren(...rows.slice(0, Math.max(PAGE_OF_ROWS, body.childElementCount)).map(row));
  }

  return {
    element,
    update(panel) {
      data = withoutNeedlessColumns(panel.data);
      write();
    },
  };
}
