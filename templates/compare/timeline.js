// One run's schedule: a row for each CPU, and the length of the queue below.

const QUEUE_HEIGHT = 34;

/** Gives each run of a job its rows. Slurm tells a job's nodes and its CPUs in all, but not which are where. */
function arrange({ nodes, jobs }) {
  const sizes = new Map(nodes);
  const runs = jobs.flatMap((job) => job.spans.map(([start, end, cpus, names]) => ({ job, start, end, cpus, names })));
  // A worker that has been deleted since gets as many rows as its largest job there.
  const known = new Set(sizes.keys());
  for (const { cpus, names } of runs) {
    for (const name of names.filter((each) => !known.has(each))) {
      sizes.set(name, Math.max(sizes.get(name) ?? 1, Math.ceil(cpus / names.length)));
    }
  }
  const hosts = new Map();
  let rows = 0;
  for (const name of [...sizes.keys()].sort(new Intl.Collator("en", { numeric: true }).compare)) {
    hosts.set(name, { first: rows, freeAt: Array(sizes.get(name)).fill(-Infinity) });
    rows += sizes.get(name);
  }
  const boxes = [];
  for (const { job, start, end, cpus, names } of runs.sort((a, b) => a.start - b.start || a.end - b.end)) {
    // Each node gives one CPU. The rest are free ones, from the first node on, and else those that end first.
    const slots = names.map((name) => hosts.get(name)).flatMap((host) => {
      const own = host.freeAt.map((freeAt, cpu) => ({ host, cpu, busy: Math.max(0, freeAt - start) }));
      own.sort((a, b) => a.busy - b.busy)[0].busy = -1;
      return own;
    });
    const taken = slots.sort((a, b) => a.busy - b.busy).slice(0, Math.max(cpus, names.length));
    for (const { host, cpu } of taken) host.freeAt[cpu] = end;
    let box = null;
    for (const row of taken.map(({ host, cpu }) => host.first + cpu).sort((a, b) => a - b)) {
      if (box && box.row + box.rows === row) box.rows++;
      else boxes.push((box = { job, start, end, row, rows: 1 }));
    }
  }
  return { hosts, rows, boxes };
}

/** The moments at which the number of waiting jobs changes, each with the new number. */
function queueLengths(jobs) {
  const changes = new Map();
  for (const { submit, wait } of jobs) {
    changes.set(submit, (changes.get(submit) ?? 0) + 1);
    changes.set(submit + wait, (changes.get(submit + wait) ?? 0) - 1);
  }
  let length = 0;
  return [...changes].sort(([a], [b]) => a - b).map(([time, change]) => [time, (length += change)]);
}

/** `shared` has what all timelines show alike: the range, the scales, the colours and the marked job. */
function timeline(run, shared) {
  const { hosts, rows, boxes } = arrange(run);
  const queue = queueLengths(run.jobs);
  const canvas = el("canvas", { role: "img", "aria-label": `The schedule of ${run.name}` });
  let chart, rowHeight, dragStart = null;

  function drawJobs({ pen, x, from, to }) {
    const colors = new Map();
    const gap = rowHeight >= 6 ? 1 : 0;
    const ink = themed("card");
    pen.textAlign = "left";
    for (const { job, start, end, row, rows: count } of boxes) {
      if (end < from || start > to) continue;
      const color = shared.colorOf(job);
      if (!colors.has(color)) colors.set(color, themed(color));
      pen.globalAlpha = shared.marked === null || shared.marked === job.key ? 1 : 0.3;
      pen.fillStyle = colors.get(color);
      const left = x(Math.max(start, from));
      const width = x(Math.min(end, to)) - left;
      pen.fillRect(left, row * rowHeight, Math.max(1, width - (width > 4 ? 1 : 0)), count * rowHeight - gap);
      if (width > 26 && count * rowHeight >= 13) {
        const number = job.key.startsWith("#") ? job.key : job.id;
        const text = [`${number} ${job.name}`, number].find((each) => pen.measureText(each).width < width - 8);
        pen.fillStyle = ink;
        if (text) pen.fillText(text, left + 4, row * rowHeight + Math.min(count * rowHeight, 18) / 2);
      }
    }
    pen.globalAlpha = 1;
  }

  function drawQueue({ pen, x, from, to, height }) {
    const floor = height - AXIS;
    const within = (time) => x(Math.min(Math.max(time, from), to));
    pen.beginPath();
    pen.moveTo(x(from), floor);
    let y = floor;
    for (const [time, length] of queue) {
      pen.lineTo(within(time), y);
      pen.lineTo(within(time), (y = floor - ((QUEUE_HEIGHT - 6) * length) / (shared.longestQueue || 1)));
    }
    pen.fillStyle = `${themed("gray")}66`;
    pen.fill();
    label(pen, `queue ≤ ${largest(queue.map(([, length]) => length))}`, LEFT - 8, floor - QUEUE_HEIGHT / 2 + 3, "right", LEFT - 8);
    const job = shared.marked === null ? null : run.byKey.get(shared.marked);
    pen.fillStyle = themed("text");
    if (job) pen.fillRect(within(job.submit), floor - 3, within(job.spans[0][0]) - within(job.submit), 3);
  }

  function draw() {
    rowHeight = Math.min(20, 260 / shared.mostRows);
    canvas.style.height = `${rows * rowHeight + QUEUE_HEIGHT + AXIS}px`;
    chart = surface(canvas, shared.range);
    timeAxis(chart);
    let labelled = -Infinity;
    for (const [name, { first, freeAt }] of hosts) {
      const middle = (first + freeAt.length / 2) * rowHeight;
      if (middle - labelled < 13 || middle < 5) continue;
      label(chart.pen, name, LEFT - 8, (labelled = middle), "right", LEFT - 8);
      chart.pen.fillStyle = themed("grid");
      chart.pen.fillRect(LEFT, Math.round((first + freeAt.length) * rowHeight) - 1, chart.width - LEFT - RIGHT, 1);
    }
    drawJobs(chart);
    drawQueue(chart);
  }

  function jobUnder({ offsetX, offsetY }) {
    const [early, late, row] = [chart.time(offsetX - 1), chart.time(offsetX + 1), offsetY / rowHeight];
    const hit = (box) => box.start <= late && early <= box.end && box.row <= row && row < box.row + box.rows;
    return offsetX >= LEFT ? boxes.findLast(hit)?.job : undefined;
  }

  canvas.addEventListener("pointerdown", (pointer) => {
    dragStart = pointer.offsetX;
    canvas.setPointerCapture(pointer.pointerId);
    shared.point(pointer, jobUnder(pointer));
  });
  canvas.addEventListener("pointermove", (pointer) => {
    if (dragStart === null) return shared.point(pointer, jobUnder(pointer));
    draw();
    chart.pen.fillStyle = `${themed("blue")}33`;
    chart.pen.fillRect(dragStart, 0, pointer.offsetX - dragStart, chart.height - AXIS);
  });
  canvas.addEventListener("pointerup", ({ offsetX }) => {
    const ends = [dragStart ?? offsetX, offsetX].sort((a, b) => a - b);
    dragStart = null;
    if (ends[1] - ends[0] > 5) shared.zoomTo(ends.map(chart.time));
    else draw();
  });
  canvas.addEventListener("pointercancel", () => (dragStart = null));
  canvas.addEventListener("pointerleave", (pointer) => pointer.pointerType === "touch" || shared.point(pointer));
  canvas.addEventListener("dblclick", () => shared.zoomTo(null));

  const element = el("div", el("h4", swatch(run.color), run.name), canvas);
  return { element, draw, rows, longestQueue: largest(queue.map(([, length]) => length)) };
}
