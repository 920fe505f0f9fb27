// The header, the element list, the inspector, the tools and the timeline. Names only ever become text nodes.
function make(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function iconButton(icon, className, title, act) {
  const picture = $("home").firstChild.cloneNode(true);
  picture.firstChild.setAttribute("href", icon);
  return make("button", {className: `icon ${className}`, title, onclick: event => {
    event.stopPropagation();
    act();
  }}, picture);
}

const compact = new Intl.NumberFormat("en", {notation: "compact", maximumFractionDigits: 1});

// ---- Elements ----

const COUNTED = {mesh: "triangles", nerf: "parameters", avatar: "splats"};

function makeRow(index) {
  return make("li", {tabIndex: 0, onclick: () => choose(chosen === index ? -1 : index),
                     onkeydown: event => event.key === "Enter" && event.target.matches("li") && event.target.click()},
    make("div", {className: "label"}, make("div", {className: "name"}), make("div", {className: "detail"})),
    make("span", {className: "badge"}),
    iconButton("#i-solo", "solo", "Show it alone", () => send("solo", [], state.solo === index ? -1 : index)),
    iconButton("#i-eye", "show", "Show or hide", () => send("show", [+!state.elements[index].visible], index)));
}

// Rows are kept, so that an update never takes a button from under the pointer.
function showElements() {
  const rows = $("elements").children;
  while (rows.length > state.elements.length) rows[rows.length - 1].remove();
  state.elements.forEach((element, index) => {
    const row = rows[index] ?? $("elements").appendChild(makeRow(index));
    row.hidden = element.removed;
    row.querySelector(".name").textContent = row.title = element.name;
    row.querySelector(".detail").textContent =
      (element.count ? `${compact.format(element.count)} ${COUNTED[element.kind] ?? element.kind}` : element.kind) + (element.layerName ? ` · ${element.layerName}` : "");
    row.querySelector(".solo").ariaPressed = state.solo === index;
    row.classList.toggle("off", state.solo >= 0 ? state.solo !== index : !element.visible);
    row.ariaSelected = index === chosen;
  });
  $("total").textContent = state.total > rows.length ? `the first ${rows.length} of ${state.total}` : state.total;
}

function choose(index) {
  chosen = index;
  chooseTool(null);
  showState(state);
}

// ---- The inspector ----

// Degrees about X, Y and Z, applied in the order Z, X, Y: a turn about the vertical changes only Y.
function toAngles([x, y, z, w]) {
  return [Math.asin(Math.max(-1, Math.min(1, 2 * (w * x - y * z)))),
          Math.atan2(2 * (x * z + w * y), 1 - 2 * (x * x + y * y)),
          Math.atan2(2 * (x * y + w * z), 1 - 2 * (x * x + z * z))].map(angle => angle * 180 / Math.PI);
}

function fromAngles(angles) {
  const [sx, sy, sz] = angles.map(angle => Math.sin(angle * Math.PI / 360));
  const [cx, cy, cz] = angles.map(angle => Math.cos(angle * Math.PI / 360));
  return [sx * cy * cz + cx * sy * sz, cx * sy * cz - sx * cy * sz, cx * cy * sz - sx * sy * cz, cx * cy * cz + sx * sy * sz];
}

function sendPlacement() {
  const {position, rotation, scale} = state.elements[chosen];
  send("place", [...position, ...rotation, ...scale]);
  showInspector();
}

const extent = element => element.core ? Math.hypot(...add(element.core[1], element.core[0], -1)) : 2;
const replaced = (list, axis, value) => list.map((old, index) => index === axis ? value : old);

function cropRow(side) {
  return {
    name: side ? "Crop to" : "Crop from", panel: "cropping", read: element => element.crop?.[side], step: element => extent(element) / 500,
    write(element, axis, value) {
      element.crop[side][axis] = (side ? Math.max : Math.min)(value, element.crop[1 - side][axis]);
      send("crop", element.crop.flat());
    },
  };
}

const FIELD_ROWS = [
  {name: "Position", read: element => element.position, step: element => extent(element) * Math.abs(element.scale[0]) / 500,
   write: (element, axis, value) => element.position[axis] = value},
  {name: "Turn", read: element => toAngles(element.rotation), step: () => 0.5,
   write: (element, axis, value) => element.rotation = fromAngles(replaced(toAngles(element.rotation), axis, value))},
  {name: "Scale", read: element => [element.scale[0]], step: element => element.scale[0] / 200, letters: "×",
   write: (element, axis, value) => element.scale = element.scale.map(old => old * (value / element.scale[0] || 1))},
  cropRow(0),
  cropRow(1),
];
let scrubbing = false;

function makeField(row, letter, axis) {
  const change = value => {
    if (!Number.isFinite(value)) return;
    row.write(state.elements[chosen], axis, value);
    sendPlacement();
  };
  const input = make("input", {type: "number", step: "any", ariaLabel: `${row.name} ${letter}`, onchange: () => change(input.valueAsNumber)});
  const grip = make("span", {textContent: letter, onclick: event => event.preventDefault()});
  let lastX;
  grip.style.color = row.letters ? "" : AXIS_COLORS[axis];
  grip.onpointerdown = event => {
    grip.setPointerCapture(event.pointerId);
    scrubbing = true;
    lastX = event.clientX;
  };
  grip.onlostpointercapture = () => scrubbing = false;
  grip.onpointermove = event => {
    const element = state.elements[chosen];
    if (scrubbing) change(row.read(element)[axis] + (event.clientX - lastX) * row.step(element));
    lastX = event.clientX;
  };
  row.inputs.push(input);
  return make("label", {}, grip, input);
}

for (const row of FIELD_ROWS) {
  row.inputs = [];
  const fields = [...row.letters ?? "XYZ"].map((letter, axis) => makeField(row, letter, axis));
  $(row.panel ?? "placement").append(make("span", {textContent: row.name.replace("Crop f", "F").replace("Crop t", "T")}), ...fields);
}

function showInspector() {
  const element = state.elements[chosen];
  $("inspector").hidden = !element;
  drawOverlay();
  if (!element) return;
  $("chosen").textContent = element.name;
  $("crop").ariaPressed = !!element.crop;
  $("cropping").hidden = !element.crop;
  for (const row of FIELD_ROWS)
    row.read(element)?.forEach((value, axis) => {
      if (document.activeElement !== row.inputs[axis]) row.inputs[axis].value = Math.abs(value) < 0.1 ? +value.toFixed(4) : +value.toPrecision(Math.abs(value) < 1 ? 3 : 4);
    });
}

$("crop").onclick = () => {
  const {crop, core} = state.elements[chosen];
  // With room to spare, or it would cut in and out of the walls of a model that fills its box.
  const room = extent(state.elements[chosen]) / 200;
  crop ? send("uncrop") : send("crop", core?.flat().map((edge, index) => edge + (index < 3 ? -room : room)) ?? [-1, -1, -1, 1, 1, 1]);
};

// ---- Levelling and sizing ----

function chooseTool(name) {
  if (tool || name) send("unmark");
  tool = name;
  state.marks = [];
  showTool();
}

function mark(position) {
  if (state.marks.length < (tool === "level" ? 3 : 2)) send("mark", position);
}

function showTool() {
  const count = state.marks.length;
  if (tool === "level" && count === 3) {
    send("level");
    tool = null;
  }
  const measuring = tool === "size" && count === 2;
  $("prompt").hidden = !tool;
  $("ask").textContent = tool === "level" ? `Click three points on the floor, well apart (${count + 1} of 3)`
    : measuring ? "The distance between them is" : `Click the two ends of something whose length you know (${count + 1} of 2)`;
  if (measuring === $("measure").hidden) {
    $("measure").hidden = !measuring;
    if (measuring) $("length").select();
  }
  $("level").ariaPressed = tool === "level";
  $("size").ariaPressed = tool === "size";
  $("overlay").classList.toggle("picking", !!tool);
  drawOverlay();
}

$("level").onclick = $("size").onclick = ({target}) => chooseTool(tool === target.id ? null : target.id);
$("cancel").onclick = () => chooseTool(null);
$("prompt").onsubmit = event => {
  event.preventDefault();
  send("size", [$("length").valueAsNumber]);
  chooseTool(null);
};

// ---- The header and the transport ----

function showState(next) {
  // While it is dragged, the page's own copy is ahead of the server's.
  if ((heldHandle || scrubbing) && next.elements[chosen]) next.elements[chosen] = state.elements[chosen];
  state = next;
  if (chosen >= state.elements.length) chosen = -1;
  $("title").textContent = state.title + (state.mirror ? " · mirroring the headset" : "");
  document.title = state.title ? `${state.title} · plait` : "plait";
  [...$("modes").children].forEach((button, mode) => button.ariaPressed = mode === state.mode);
  const layers = ["All layers", ...state.layers];
  if (JSON.stringify(layers) !== JSON.stringify([...$("layers").options].map(option => option.textContent)))
    $("layers").replaceChildren(...layers.map(name => new Option(name)));
  $("layers").selectedIndex = state.onlyLayer + 1;
  $("play").querySelector("use").setAttribute("href", state.paused ? "#i-play" : "#i-pause");
  $("save").classList.toggle("edited", state.edited);
  showElements();
  showTool();
  showInspector();
}

let noteTimer;

function showNote(text) {
  $("note").textContent = text;
  $("note").hidden = text.includes("\n");
  clearTimeout(noteTimer);
  noteTimer = setTimeout(() => $("note").hidden = true, 3000 + 40 * text.length);
}

[...$("modes").children].forEach((button, mode) => button.onclick = () => send("mode", [mode]));
$("layers").onchange = () => send("layer", [$("layers").selectedIndex - 1]);
for (const verb of ["home", "keyframe", "save"]) $(verb).onclick = () => send(verb);
$("help").onclick = () => $("controls").showModal();
$("panel").onclick = () => document.body.classList.toggle("bare");
$("photo").onclick = () => $("picture").toBlob(blob => {
  const href = URL.createObjectURL(blob);
  make("a", {href, download: "plait.png"}).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
});
$("play").onclick = () => send("pause", [+!state.paused]);
$("scrub").oninput = () => {
  if (!state.paused) send("pause", [1]);
  send("seek", [$("scrub").valueAsNumber]);
};

// ---- Times ----

const SPAN_COLORS = [null, "#8b93a3", "#4d5566", "#e8ebf1", null, "#f2c14e"];
const COMPOSITE = 3;
const recent = [];

function drawTimeline({devices, spans}, startMs, lengthMs) {
  const canvas = $("timeline");
  const LABEL = 72;
  const rowHeight = Math.max(Math.min(20, 170 / devices.length), 3);
  const width = canvas.clientWidth;
  canvas.style.height = `${rowHeight * devices.length}px`;
  canvas.width = width * devicePixelRatio;
  canvas.height = rowHeight * devices.length * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "11px system-ui, sans-serif";
  pen.textBaseline = "middle";
  const bar = 0.8 * rowHeight;
  devices.forEach(({name, dropped}, row) => {
    pen.fillStyle = dropped ? "#ff7b7b" : "#929aab";
    if (rowHeight >= 10) pen.fillText(name, 0, row * rowHeight + bar / 2, LABEL - 6);
    pen.fillStyle = "#0e1014";
    pen.fillRect(LABEL, row * rowHeight, width - LABEL, bar);
  });
  const scale = (width - LABEL) / lengthMs;
  for (const [row, kind, from, to] of spans) {
    const color = devices[row].color;
    const sends = kind === 1 || kind === 2;
    pen.fillStyle = SPAN_COLORS[kind] ?? `rgb(${color & 255} ${color >> 8 & 255} ${color >> 16})`;
    pen.fillRect(LABEL + (from - startMs) * scale, row * rowHeight + (sends ? bar / 2 : 0),
                 Math.max((to - from) * scale - 0.5, 1), sends ? bar / 2 : bar);
  }
}

function showBadges({layers, resolution, foveation}) {
  state.elements.forEach((element, index) => {
    const row = $("elements").children[index];
    const layer = row.classList.contains("off") ? null : layers[element.layer];
    const reduced = layer && !layer.slow && (resolution < 1 || foveation > 0 || layer.quality < 0.995);
    const [text, title] = !layer ? ["", ""]
      : layer.failure ? ["failed", layer.failure]
      : layer.stale ? ["stale", "It is late, so its last picture is shown reprojected"]
      : reduced ? [`${Math.round(100 * layer.quality)}%`, "It is drawn below full quality, to keep up"] : ["", ""];
    Object.assign(row.querySelector(".badge"), {textContent: text, title, className: text === "failed" ? "badge failed" : "badge"});
  });
  const failures = layers.flatMap(layer => layer.failure ?? []).join("\n\n");
  if ($("failure").textContent !== failures) $("failure").textContent = failures;
  $("failure").hidden = !failures;
}

function showTimes(times) {
  recent.push({at: performance.now(), ...times});
  while (recent.length > 2 && recent[0].at < performance.now() - 1000) recent.shift();
  const rate = key => Math.max(1000 * (times[key] - recent[0][key]) / Math.max(performance.now() - recent[0].at, 1), 0);
  // A frame that was late waited to be composited, and that wait is no part of its cost.
  const drawnMs = Math.max(...times.spans.map(([, kind, , to]) => kind >= COMPOSITE ? -Infinity : to));
  const waitMs = (times.spans.find(([, kind]) => kind === COMPOSITE)?.[2] ?? drawnMs) - drawnMs;
  for (const span of times.spans)
    if (span[1] >= COMPOSITE && Number.isFinite(drawnMs)) span.splice(2, 2, span[2] - waitMs, span[3] - waitMs);
  const startMs = Math.min(...times.spans.map(span => span[2]));
  const lengthMs = Math.max(...times.spans.map(span => span[3] - startMs), 0.01);
  $("frame-ms").value = lengthMs.toFixed(lengthMs < 10 ? 2 : lengthMs < 100 ? 1 : 0);
  $("fps").value = times.resting ? "idle" : rate("frames").toFixed(0);
  $("bus").value = (rate("wireBytes") / 1e9).toFixed(2);
  $("quality").textContent = times.resolution < 1 ? `${Math.round(100 * times.resolution)}% resolution`
    : times.foveation > 0 ? "softer at the edges" : times.quality < 0.995 ? "less detail" : "full quality";
  $("clock").value = `${times.time.toFixed(2)} s`;
  if (!$("scrub").matches(":active")) {
    $("scrub").max = Math.max(+$("scrub").max, 10 * 2 ** Math.ceil(Math.log2(Math.max(times.time, 1) / 10)));
    $("scrub").value = times.time;
  }
  drawTimeline(times, startMs, lengthMs);
  showBadges(times);
}

connect();
new ResizeObserver(() => {
  claimSize();
  drawOverlay();
}).observe($("stage"));
