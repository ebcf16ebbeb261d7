// The dashboards: a card for each panel. A refresh updates the cards in place.

const WIDGETS = { stat: statWidget, table: tableWidget, matrix: tableWidget, logs: logsWidget };

const panelId = (board, index) => `${board.uid}-${index + 1}`;

function card(board, panel, index) {
  const widget = (WIDGETS[panel.type] ?? chartWidget)();
  const about = el("p.about", { hidden: "" }, prose(panel.description));
  const note = el("p");
  const explain = ({ currentTarget: button }) => {
    about.hidden = !about.hidden;
    button.setAttribute("aria-expanded", !about.hidden);
  };
  const help = { title: panel.description, "aria-label": `About ${panel.title}`, "aria-expanded": false, onclick: explain };
  const title = el("div.title", el("h4", panel.title), panel.description && el("button.help", help, "?"));
  const place = { id: panelId(board, index), "data-type": panel.type, "data-width": panel.width, style: `--w: ${panel.width}` };
  const element = el("article.card", place, title, about, widget.element, note);
  let filled = false;

  view.widgets.push({
    ...widget,
    board: board.uid,
    repaint: () => filled && widget.repaint?.(),
    draw: () => filled && widget.draw?.(),
    update({ data, error, note: text, ...rest }) {
      filled = Boolean(data);
      element.hidden = !(data || error);
      widget.element.hidden = !data;
      if (data) widget.update({ data, ...rest });
      note.className = error ? "error" : "note";
      note.hidden = !(error || text);
      note.replaceChildren(...(error ? [error] : prose(text ?? "")));
    },
  });
  return element;
}

function boardSection(board) {
  const children = board.panels.flatMap((panel, index) => [panel.section && el("h3", panel.section), card(board, panel, index)]);
  const heading = el("div.heading", el("h2", board.title), el("p", board.description));
  return el("section.board", { id: board.uid }, heading, el("div.grid", children), el("details.folded", el("summary"), el("ul")));
}

/** Puts the panels that have nothing to show into one line, which unfolds to say why. */
function fold({ uid, panels }) {
  const section = byId(uid);
  const empty = panels.filter(({ data, error }) => !data && !error);
  const whole = empty.length === panels.length;
  const titles = (some) => some.map(({ title }) => title).join(", ");
  const notes = [...new Set(empty.map(({ note }) => note))];
  const reason = (note) => el("li", el("b", titles(empty.filter((panel) => panel.note === note))), ": ", prose(note));
  section.classList.toggle("empty", whole);
  section.querySelector(".folded").hidden = !empty.length;
  section.querySelector("summary").replaceChildren(...(whole ? ["Nothing to show. ", ...prose(notes[0])] : [`Nothing to show in: ${titles(empty)}`]));
  section.querySelector(".folded ul").replaceChildren(...notes.map(reason));
  let shown = false;
  for (const child of [...section.querySelector(".grid").children].reverse()) {
    if (child.matches("h3")) [child.hidden, shown] = [!shown, false];
    else shown ||= !child.hidden;
  }
}

const jobList = jobListCard();

let outlineDrawn = null;

function writeBoards() {
  const { cluster, dashboards } = view.report;
  const outline = JSON.stringify([cluster, dashboards.map(({ uid, panels }) => [uid, panels.map(({ title }) => title)])]);
  if (outline !== outlineDrawn) {
    outlineDrawn = outline;
    for (const plot of document.querySelectorAll("#boards .js-plotly-plot")) window.Plotly.purge(plot);
    view.widgets = [];
    byId("boards").replaceChildren(...dashboards.map(boardSection));
    byId("sind-jobs").querySelector(".grid").before(jobList.element);
    const link = ({ uid, title }) => el("a", { href: `#${uid}` }, title);
    byId("nav").replaceChildren(...[{ uid: "summary", title: "Summary" }, ...dashboards].map(link));
  }
  dashboards.flatMap(({ panels }) => panels).forEach((panel, index) => view.widgets[index].update(panel));
  dashboards.forEach(fold);
  jobList.update();
}
