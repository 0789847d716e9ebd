// The headline figures and the lists, and then the page as a whole.

const PLACES_AT_ONCE = 4;
const GROUPS_AT_ONCE = 20;
// From the most pressing to the least.
const fallbackKinds = {
  limit: "falls back",
  miscompiled: "falls back, as its NPU code was wrong",
  state_write: "by design, to write into state",
  int64_cast: "by design, to convert int64",
  override: "on request",
  dynamic_range: "by design, as its values span too many decades",
  fft: "by design, as an FFT",
  output_join: "is part of making an output float",
  follows: "follows its neighbours",
};

function showHeader() {
  document.title = `${model} on ${report.target}`;
  show("model", model);
  const settings = [report.target, report.system_config, report.memory_mode];
  show("target", settings.filter(Boolean).join(" · "));
  const vela = report.vela_version ? ` and Vela ${report.vela_version}` : "";
  const caveat = report.cycles ? " Cycles are estimates, not measurements." : "";
  show("versions", `Compiled by Wick ${report.wick_version}${vela}.${caveat}`);
}

function showFigures() {
  const { operators, npu, memory, accuracy } = report;
  const figure = (title, value, note) =>
    html("div", "figure", html("p", {}, title), html("strong", {}, value), html("p", {}, note));
  const inked = (ink, count) =>
    html("span", count ? `${ink} inked` : "muted", `${grouped(count)} ${placeNames[ink]}`);
  const parts = [
    ["program", memory.program_sram_bytes],
    ["scratch", memory.scratch_in_sram && memory.scratch_bytes],
    ["fast scratch", memory.fast_scratch_bytes],
    ["arena", memory.arena_bytes],
  ].filter(([, size]) => size).map(([name, size]) => `${name} ${bytes(size)}`);
  const budget = memory.sram_budget ? `, of ${bytes(memory.sram_budget)}` : "";
  const onlyCpu = report.target === "cpu";
  show("figures",
    figure("Operators",
      [!onlyCpu && inked("npu", operators.npu), !onlyCpu && " · ", inked("cpu", operators.cpu)],
      !onlyCpu && counted(npu.partitions, "partition")),
    npu.cycles && figure(`Time at ${npu.clock_hz / 1e6} MHz, estimated`,
      `${Number(report.milliseconds.toPrecision(3))} ms`,
      `NPU ${grouped(npu.cycles)} + CPU ${grouped(report.cpu.cycles)} cycles`),
    !npu.cycles && report.cycles &&
      figure("Time, estimated", grouped(report.cycles),
        `cycles of a Cortex-M${isCortexM ? report.target.slice("cortex-m".length) : 55}`),
    figure((isEthosU ? "SRAM" : "RAM") + budget, bytes(memory.sram_bytes),
      parts.join(" + ") + (memory.overlap_bytes ? ` - overlap ${bytes(memory.overlap_bytes)}` : "")),
    memory.scratch_bytes && !memory.scratch_in_sram &&
      figure("Other RAM", bytes(memory.scratch_bytes), "NPU scratch"),
    figure("Program", bytes(memory.program_bytes), `${grouped(memory.program_bytes)} bytes`),
    accuracy && figure("SQNR against float", decibels(accuracy.sqnr),
      counted(accuracy.samples, accuracy.held_out ? "held-out sample" : "calibration sample")));
}

// `depth` is how many parts of a module's path tell groups apart; 0 keeps every layer.
function groupLayers(depth) {
  if (depth === 0)
    return report.layers.map((layer) =>
      ({ ...layer, name: describeLayer(layer) || "(unknown)", first: layer }));
  const prefix = (layer) => layer.module.split(".").slice(0, depth).join(".") || "(top level)";
  return groupBy(report.layers, prefix).map((layers) => ({
    name: prefix(layers[0]),
    cycles: layers.reduce((sum, layer) => sum + layer.cycles, 0),
    bound: layers.reduce((a, b) => (b.cycles > a.cycles ? b : a)).bound,
    first: layers[0],
  }));
}

function listCycles() {
  const groups = groupLayers(Number(byId("depth").value));
  if (byId("order").value === "cycles") groups.sort((a, b) => b.cycles - a.cycles);
  const most = largest(groups.map((group) => group.cycles));
  const bar = (group) =>
    html("div", { class: "bar", style: `width: ${percent(group.cycles / most)}` });
  show("cycles", table([
    { title: "Layer", cell: (group) => group.name },
    { title: "", cell: bar, width: "14%" },
    { title: "Cycles", cell: (group) => grouped(group.cycles), width: "90px", numeric: true },
    { title: "Share", cell: shareOfCycles, width: "68px", numeric: true },
    { title: "Bound by", cell: (group) => group.bound, width: "130px" },
  ], groups, (group) => revealLayer(group.first)));
}

function showSteps() {
  const steps = [...report.cpu.steps].sort((a, b) => b.cycles - a.cycles);
  const name = (step) =>
    step.kernel === "EthosUBackend" ? `Calling ${step.op}` : describeLayer(step) || step.kernel;
  const hints = report.hints.map((hint) => html("p", "muted", `${hint}.`));
  show("steps", hints, steps.length ? table([
    { title: "Step", cell: name },
    { title: "Cycles", cell: (step) => grouped(step.cycles), width: "100px", numeric: true },
    { title: "Share", cell: shareOfCycles, width: "68px", numeric: true },
  ], steps) : empty("Cycles are estimated only for a program that a board runs."));
}

function showCycles() {
  show("cycles-title", isCortexM ? "Cycles by layer" : "NPU cycles by layer");
  if (!report.layers.length) {
    byId("depth").hidden = byId("order").hidden = true;
    show("cycles", empty("Nothing runs on an Ethos-U."));
    return;
  }
  const deepest = largest(report.layers.map((layer) => layer.module.split(".").length));
  const option = (_, depth) =>
    html("option", { value: depth }, depth ? `Modules, ${depth} deep` : "Every layer");
  show("depth", Array.from({ length: deepest + 1 }, option));
  byId("depth").onchange = byId("order").onchange = listCycles;
  listCycles();
}

function describeFallbacks(alike) {
  const [{ op, kind }] = alike;
  const place = (fallback) => {
    const reveal = () => revealNode((node) => fallbacks[node.fallback] === fallback);
    const name = [fallback.module, fallback.source].filter(Boolean).join(" · ") || "In the graph";
    return html("div", {}, html("button", { type: "button", onclick: reveal }, name),
      fallback.code && html("pre", {}, fallback.code));
  };
  const places = html("div");
  const more = appendInParts(places, alike, place, PLACES_AT_ONCE);
  const times = alike.length > 1 ? `, ${grouped(alike.length)} times` : "";
  return html("div", `fallback ${kind === "limit" ? "cpu" : "port"}`,
    html("p", {}, html("strong", "inked", op),
      html("span", "muted", ` ${fallbackKinds[kind]}${times}`)),
    explainFallback(alike[0]), places, more);
}

function showFallbacks() {
  if (!fallbacks.length) {
    const text = report.target === "cpu" ? "Everything: this target has no NPU." : "No operator.";
    const { conversions } = report.operators;
    const rest = ` The CPU only makes ${counted(conversions, "conversion")} of floats.`;
    show("fallbacks", empty(text + (conversions ? rest : "")));
    return;
  }
  const rank = ([fallback]) => Object.keys(fallbackKinds).indexOf(fallback.kind);
  const groups = groupBy(fallbacks, ({ kind, op, reason }) => `${kind} ${op} ${reason}`);
  const list = html("div");
  groups.sort((a, b) => rank(a) - rank(b));
  show("fallbacks", list, appendInParts(list, groups, describeFallbacks, GROUPS_AT_ONCE));
}

function showPorts() {
  const roles = { Input: report.inputs, Output: report.outputs, State: report.state };
  const ports = Object.entries(roles)
    .flatMap(([role, list]) => list.map((port) => ({ role, ...port })));
  show("ports", table([
    { title: "Role", cell: (port) => port.role, width: "64px" },
    { title: "Name", cell: (port) => port.name },
    { title: "Type", cell: (port) => `${port.dtype}<${port.shape.join("x")}>` },
    { title: "Scale", cell: (port) => port.scale?.toString(), numeric: true },
    { title: "Zero point", cell: (port) => port.zero_point?.toString(),
      width: "80px", numeric: true },
  ], ports));
}

showHeader();
showFigures();
showGraph();
showCycles();
showSteps();
showMemory();
showFallbacks();
showError();
showPorts();
