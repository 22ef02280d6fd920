// Draws ROWS. Their text goes only into text nodes and chart labels, never into markup.
"use strict";

const PEERS = new Map([
  ["cudnn", "cuDNN"],
  ["fa2", "FlashAttention-2"],
  ["fa3", "FlashAttention-3"],
  ["flashmla", "FlashMLA"],
  ["flex", "FlexAttention"],
  ["cpu", "PyTorch"],
]);
const COLOURS = [
  "#1f6feb",
  "#e8710a",
  "#1a9850",
  "#b5179e",
  "#00a5b8",
  "#d7263d",
  "#7a5c00",
  "#5b3fd1",
  "#8fae00",
  "#123a63",
  "#f277a8",
  "#c9a100",
];
const KINDS = new Map([
  ["prefill", "Prefill"],
  ["decode", "Decode"],
  ["mla", "MLA"],
  ["backward", "Backward"],
]);
const LEVEL = 1.02;

const isPositive = (value) => typeof value === "number" && value > 0;
const distinct = (values) => [...new Set(values)];
const ascending = (values) => distinct(values).sort((a, b) => a - b);
const tokens = (count) => (count % 1024 === 0 ? `${count / 1024}K` : `${count}`);
const rounded = (value) =>
  isPositive(value) ? Number(value.toPrecision(3)).toLocaleString("en", { maximumFractionDigits: 9 }) : "";
const isDecode = (row) => row.kind === "decode" || row.kind === "mla";
const kindName = (row) => KINDS.get(row.kind) ?? row.kind;
const byKind = (a, b) => [...KINDS.keys()].indexOf(a.kind) - [...KINDS.keys()].indexOf(b.kind);
const median = (sorted) => (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
const contender = (name, hardware) => `${name}, ${hardware}`;

// A contender gets its colour when it is first asked for. Past the palette, hues step by the golden angle.
const colours = new Map();
function colourOf(name, hardware) {
  const key = contender(name, hardware);
  if (!colours.has(key))
    colours.set(key, COLOURS[colours.size] ?? `hsl(${Math.round(colours.size * 137.5) % 360}, 60%, 40%)`);
  return colours.get(key);
}

function parse(row) {
  const [kind, rest = ""] = row.case.trim().split(":", 2);
  const fields = new Map(
    rest
      .split(/,(?!\s*-?\d)/)
      .filter(Boolean)
      .map((field) => field.split("=").map((part) => part.trim())),
  );
  const peers = Object.entries(row.peers_ms ?? {}).map(([name, ms]) => [PEERS.get(name) ?? name, ms]);
  const profiles = distinct(
    ROWS.filter((each) => each.hardware === row.hardware && each.device === row.device).map((each) => each.profile),
  );
  return {
    ...row,
    kind,
    fields,
    batch: Number(fields.get("b") ?? 1),
    keys: Number(fields.get("s") ?? 4096),
    splits: Number(fields.get("splits") ?? 0),
    engine:
      row.device.replace(/:0$/, "") +
      (profiles.filter(Boolean).length > 1 && row.profile ? ` (${row.profile})` : "") +
      (row.kernels === "java" && row.device.startsWith("tornado") ? " with Java kernels" : ""),
    peers: [...peers, [`unfused on ${row.device.replace(/:0$/, "")}`, row.unfused_ms]].filter(([, ms]) =>
      isPositive(ms),
    ),
  };
}

// A case without some of its fields.
function family(row, ...varying) {
  const kept = [...row.fields].filter(([key, value]) => !varying.includes(key) && value !== "false");
  return `${row.kind}: ${kept
    .map(([key, value]) => (value === "true" ? key : `${key}=${value}`))
    .sort()
    .join(", ")}`;
}

function add(parent, tag, text = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}

function named(name, hardware) {
  const label = document.createElement("span");
  add(label, "span", "", "swatch").style.background = colourOf(name, hardware);
  label.append(name);
  return label;
}

// Columns are a title, a cell's text or node, and whether that is a number.
function table(id, rows, columns) {
  const element = add(document.getElementById(id), "table");
  for (const row of [null, ...rows]) {
    const line = add(element, "tr");
    columns.forEach(([title, cell, numeric]) =>
      add(line, row ? "td" : "th", "", numeric ? "number" : "").append(row ? cell(row) : title),
    );
  }
}

// Every pair of times for one case: a device beside the peers of its own run, and beside each other device.
function duels(rows) {
  const duel = (row, rival, ms) => ({
    work: kindName(row) + (row.fields.get("fp8") === "true" ? ", FP8" : ""),
    ours: row.engine,
    rival,
    ratio: ms / row.median_ms,
  });
  const order = distinct(rows.map((row) => row.engine));
  const found = [];
  for (const runs of Map.groupBy(rows.toSorted(byKind), (row) => family(row)).values()) {
    // Of two runs of a case the later one counts.
    found.push(
      ...new Map(
        runs.flatMap((row) => row.peers.map(([peer, ms]) => [`${row.engine} ${peer}`, duel(row, peer, ms)])),
      ).values(),
    );
    const latest = order.map((engine) => runs.findLast((row) => row.engine === engine)).filter(Boolean);
    latest.forEach((row, i) =>
      found.push(
        ...latest.slice(i + 1).map((other) => ({ ...duel(row, other.engine, other.median_ms), internal: true })),
      ),
    );
  }
  return found;
}

// One pair's duels, told from the side that wins more of them.
function verdict(pair) {
  const { work, ours, rival } = pair[0];
  const sorted = (ratio) => pair.map(ratio).sort((a, b) => a - b);
  const wins = (ratios) => ratios.filter((ratio) => ratio > LEVEL).length;
  const [forOurs, forRival] = [sorted((each) => each.ratio), sorted((each) => 1 / each.ratio)];
  const leads = (wins(forOurs) - wins(forRival) || median(forOurs) - 1) >= 0;
  const ratios = leads ? forOurs : forRival;
  const [won, lost] = [wins(ratios), wins(leads ? forRival : forOurs)];
  const level = ratios.length - won - lost;
  const tally = [`wins ${won} of ${ratios.length}`, level && `level in ${level}`, lost && `loses ${lost}`]
    .filter(Boolean)
    .join(", ");
  return { work, faster: leads ? ours : rival, slower: leads ? rival : ours, tally, ratios };
}

function drawSummary(rows) {
  const summary = document.getElementById("summary");
  const times = (ratio) => `${ratio < 10 ? ratio.toFixed(2) : rounded(ratio)}×`;
  for (const [hardware, members] of Map.groupBy(rows, (row) => row.hardware)) {
    add(summary, "h3", hardware);
    const right = members.filter((row) => isPositive(row.median_ms));
    const wrong = members.length - right.length;
    if (wrong) add(summary, "p", `${wrong} of ${members.length} cases gave a wrong result, and have no time.`, "wrong");
    const found = duels(right);
    for (const [title, internal] of [
      ["Beside other libraries", false],
      ["Among Eyewall's devices and baselines", true],
    ]) {
      const chosen = found.filter((each) => Boolean(each.internal || each.rival.startsWith("unfused")) === internal);
      const verdicts = [
        ...Map.groupBy(chosen, (each) => JSON.stringify([each.work, each.ours, each.rival])).values(),
      ].map(verdict);
      if (!verdicts.length) continue;
      table("summary", verdicts, [
        [title, (each) => each.work],
        ["faster", (each) => named(each.faster, hardware)],
        ["than", (each) => named(each.slower, hardware)],
        ["cases", (each) => each.tally],
        ["median", (each) => times(median(each.ratios)), true],
        ["range", (each) => distinct([each.ratios[0], each.ratios.at(-1)].map(times)).join(" to "), true],
      ]);
    }
    const peak = (own, field) => rounded(Math.max(...own.map((row) => row[field]).filter(isPositive)));
    if (!right.length) continue;
    table(
      "summary",
      [...Map.groupBy(right, (row) => row.engine)],
      [
        ["Eyewall's device", ([engine]) => named(engine, hardware)],
        ["cases", ([, own]) => own.length, true],
        ["best TFLOP/s", ([, own]) => peak(own, "tflops"), true],
        ["best decode, KV GB/s", ([, own]) => peak(own.filter(isDecode), "kv_gb_per_s"), true],
      ],
    );
  }
}

function chart(parent, title, height, option) {
  const figure = add(parent, "div");
  add(figure, "h4", title);
  const box = add(figure, "div");
  box.style.height = `${height}px`;
  // After every box is there, as each one changes the others' widths.
  queueMicrotask(() => {
    const drawn = echarts.init(box, null, { renderer: "svg" });
    drawn.setOption({
      animation: false,
      ...option,
      tooltip: { renderMode: "richText", confine: true, ...option.tooltip },
    });
    addEventListener("resize", () => drawn.resize());
  });
}

const axis = (name, gap, more) => ({ name, nameLocation: "middle", nameGap: gap, ...more });
const withLegend = (entries) => ({
  legend: { bottom: 0 },
  grid: { top: 20, left: 70, right: 25, bottom: 60 + 22 * Math.ceil(entries / 2) },
});

function drawLengths(rows) {
  const families = Map.groupBy(
    rows.filter((row) => !row.splits),
    (row) => (isDecode(row) ? family(row, "s") : family(row, "s", "b")),
  );
  const several = [...families].filter(([, members]) => distinct(members.map((row) => row.keys)).length > 1);
  const shown = (several.length ? several : [...families]).sort(
    ([a, [first]], [b, [second]]) => byKind(first, second) || a.localeCompare(b, "en", { numeric: true }),
  );
  const grids = new Map(
    distinct(shown.map(([, [first]]) => kindName(first))).map((kind) => {
      add(document.getElementById("lengths"), "h3", kind);
      return [kind, add(document.getElementById("lengths"), "div", "", "charts")];
    }),
  );
  for (const [title, members] of shown) {
    const lengths = ascending(members.map((row) => row.keys));
    const field = isDecode(members[0]) ? "kv_gb_per_s" : "tflops";
    const lines = new Map();
    // Of two runs of a case the later one is drawn, so those timed beside a peer come last.
    for (const row of members
      .filter((each) => isPositive(each[field]))
      .toSorted((a, b) => a.peers.length - b.peers.length)) {
      for (const [name, ms] of [[row.engine, row.median_ms], ...row.peers]) {
        const label = contender(name, row.hardware);
        const line = lines.get(label) ?? {
          name: label,
          type: "line",
          color: colourOf(name, row.hardware),
          connectNulls: true,
          symbol: "circle",
          symbolSize: 8,
          data: lengths.map(() => null),
        };
        line.lineStyle = { type: name === row.engine ? "solid" : "dashed" };
        line.data[lengths.indexOf(row.keys)] = Number(((row[field] * row.median_ms) / ms).toPrecision(4));
        lines.set(label, line);
      }
    }
    const speeds = [...lines.values()].flatMap((line) => line.data).filter(isPositive);
    chart(grids.get(kindName(members[0])), title, 270 + 11 * lines.size, {
      ...withLegend(lines.size),
      tooltip: { trigger: "axis" },
      xAxis: axis("keys", 26, { type: "category", data: lengths.map(tokens) }),
      yAxis: axis(field === "tflops" ? "TFLOP/s" : "KV GB/s", 50, {
        type: Math.max(...speeds) > 20 * Math.min(...speeds) ? "log" : "value",
      }),
      series: [...lines.values()],
    });
  }
}

function drawRooflines(rows) {
  const placed = rows.filter(
    (row) =>
      !row.splits && [row.flops, row.bytes, row.tflops, row.ceiling_tflops, row.ceiling_gb_per_s].every(isPositive),
  );
  for (const [hardware, members] of Map.groupBy(placed, (row) => row.hardware)) {
    const intensities = members.map((row) => row.flops / row.bytes);
    const least = 10 ** Math.floor(Math.log10(Math.min(...intensities)));
    const most = 10 ** Math.ceil(Math.log10(Math.max(...intensities)) + 0.01);
    const slope = Math.max(...members.map((row) => row.ceiling_gb_per_s)) / 1000;
    // Runs measure the same ceiling a little differently, and types differ by a factor of two or more.
    const peaks = ascending(members.map((row) => row.ceiling_tflops)).filter(
      (peak, i, all) => !(all[i + 1] < 1.3 * peak),
    );
    const roofs = peaks.map((peak) => ({
      name: `${rounded(peak)} TFLOP/s, ${rounded(1000 * slope)} GB/s`,
      type: "line",
      showSymbol: false,
      color: "#6b7280",
      data: [least, Math.min(Math.max(peak / slope, least), most), most].map((x) => [x, Math.min(peak, slope * x)]),
    }));
    const points = [...Map.groupBy(members, (row) => row.engine)].map(([name, ofEngine]) => ({
      name,
      type: "scatter",
      color: colourOf(name, hardware),
      data: ofEngine.map((row) => ({ name: row.case, value: [row.flops / row.bytes, row.tflops] })),
    }));
    chart(document.getElementById("rooflines"), hardware, 420, {
      ...withLegend(points.length + roofs.length),
      tooltip: { formatter: (point) => `${point.name}\n${rounded(point.value[1])} TFLOP/s` },
      xAxis: axis("FLOPs a byte", 26, { type: "log", min: least, max: most }),
      yAxis: axis("TFLOP/s", 50, { type: "log" }),
      series: [...points, ...roofs],
    });
  }
}

// The contenders of one context and batch.
function contest(rows) {
  const name = (row) =>
    `${row.engine}, ${row.splits > 1 ? `${row.splits} splits` : row.splits ? "no splits" : "as planned"}`;
  const ranked = rows
    .flatMap((row) => [
      { name: name(row), side: row.engine, ms: row.median_ms, row },
      ...row.peers.map(([peer, ms]) => ({ name: peer, side: peer, ms })),
    ])
    .sort((a, b) => a.ms - b.ms);
  const [best] = ranked;
  const unsplit = ranked.find((each) => each.row?.splits === 1);
  const rival = unsplit && unsplit !== best ? unsplit : ranked.find((each) => each.name !== best.name);
  const planned = ranked.find((each) => each.row?.splits === 0);
  const lines = best.name.split(/, (?=[^,]*$)/);
  if (rival)
    lines.push(
      `${(rival.ms / best.ms).toFixed(2)}× ${rival === unsplit ? "no splits" : rival.name.replace(", as planned", "")}`,
    );
  if (planned && planned !== best) lines.push(`planner +${(100 * (planned.ms / best.ms - 1)).toFixed(0)}%`);
  const tint = echarts.color.modifyAlpha(colourOf(best.side, rows[0].hardware), best === unsplit ? 0.12 : 0.3);
  return {
    tint,
    label: lines.join("\n"),
    details: ranked.map((each) => `${each.name}: ${rounded(each.ms)} ms`).join("\n"),
  };
}

function drawRegimes(rows) {
  const decodes = rows.filter(isDecode);
  for (const [title, members] of Map.groupBy(decodes, (row) => `${row.hardware}; ${family(row, "b", "s", "splits")}`)) {
    const lengths = ascending(members.map((row) => row.keys));
    const batches = ascending(members.map((row) => row.batch));
    const cells = [...Map.groupBy(members, (row) => `${row.keys} ${row.batch}`).values()].map((cell) => ({
      ...contest(cell),
      at: [lengths.indexOf(cell[0].keys), batches.indexOf(cell[0].batch)],
    }));
    if (cells.length < 2) continue;
    const tints = distinct(cells.map((cell) => cell.tint));
    chart(document.getElementById("regimes"), title, 80 + 72 * batches.length, {
      grid: { top: 10, left: 70, right: 10, bottom: 50 },
      tooltip: { formatter: (cell) => cells[cell.dataIndex].details },
      xAxis: axis("keys", 26, { type: "category", data: lengths.map(tokens) }),
      yAxis: axis("batch", 45, { type: "category", data: batches }),
      visualMap: { show: false, type: "piecewise", pieces: tints.map((color, value) => ({ value, color })) },
      series: {
        type: "heatmap",
        itemStyle: { borderColor: "#fff", borderWidth: 3 },
        label: { show: true, color: "#1c2430", lineHeight: 15, formatter: (cell) => cells[cell.dataIndex].label },
        data: cells.map((cell) => [...cell.at, tints.indexOf(cell.tint)]),
      },
    });
  }
}

const all = ROWS.map(parse);
// Those that appear most get the first colours, which are the easiest to tell apart.
const appearances = all.flatMap((row) =>
  [row.engine, ...row.peers.map(([peer]) => peer)].map((name) => [name, row.hardware]),
);
[...Map.groupBy(appearances, (each) => contender(...each)).values()]
  .sort((a, b) => b.length - a.length)
  .forEach(([first]) => colourOf(...first));
const timed = all.filter((row) => isPositive(row.median_ms));
const machine = ["file", "hardware", "device", "driver", "java", "profile"];
table(
  "machines",
  [...Map.groupBy(all, (row) => JSON.stringify(machine.map((field) => row[field]))).values()].map(([first]) => first),
  machine.map((field) => [field, (row) => String(row[field] ?? "")]),
);
drawSummary(all);
drawLengths(timed);
drawRooflines(timed);
drawRegimes(timed);
for (const id of ["lengths", "rooflines", "regimes"]) {
  if (!document.getElementById(id).hasChildNodes())
    add(document.getElementById(id), "p", "These results hold no cases for this chart.");
}
table("results", all, [
  ["case", (row) => row.case],
  ["hardware", (row) => row.hardware],
  ["device", (row) => named(row.engine, row.hardware)],
  ["ms", (row) => rounded(row.median_ms) || "wrong result", true],
  ["TFLOP/s", (row) => rounded(row.tflops), true],
  ["KV GB/s", (row) => rounded(row.kv_gb_per_s), true],
  ["of ceiling", (row) => (isPositive(row.share_of_ceiling) ? `${Math.round(100 * row.share_of_ceiling)}%` : ""), true],
  ["RMS error", (row) => (isPositive(row.relative_rms_error) ? row.relative_rms_error.toExponential(1) : ""), true],
  [
    "times as fast as",
    (row) => (row.median_ms ? row.peers.map(([peer, ms]) => `${peer} ${rounded(ms / row.median_ms)}`).join(", ") : ""),
  ],
]);
