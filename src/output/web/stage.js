// The connection, the picture, what is drawn over it, and the pointer and keys.
"use strict";
const $ = id => document.getElementById(id);
const AXIS_COLORS = ["#ff7b7b", "#6fdc8c", "#5ca3ff"];
const HEADER_BYTES = 56; // picture_header in stream.c
const HANDLE_PIXELS = 70;

let socket;
let state = {elements: [], marks: []};
let chosen = -1;
let tool = null; // "level" or "size"
let shown = null; // the camera of the picture on the screen
let serial = 0;

function send(verb, numbers = [], element = chosen) {
  if (socket.readyState === WebSocket.OPEN)
    socket.send(JSON.stringify({do: verb, with: numbers, element, serial: ++serial}));
}

// ---- Vectors and quaternions ----

const add = (a, b, factor = 1) => a.map((value, axis) => value + factor * b[axis]);
const cross = (a, b) => [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
const turn = (q, v) => add(v, cross(q, add(cross(q, v), v, q[3])), 2);
const toWorld = (element, point) =>
  add(element.position, turn(element.rotation, point.map((value, axis) => value * element.scale[axis])));
const toCamera = point => turn([...shown.rotation.slice(0, 3), -shown.rotation[3]], add(point, shown.position, -1));

// ---- The picture ----

const screen2d = $("picture").getContext("bitmaprenderer");
let decoding = Promise.resolve();

function receivePicture(buffer) {
  const from = socket;
  const [number, width, height] = new Uint32Array(buffer, 0, 3);
  const floats = [...new Float32Array(buffer, 12, 11)];
  const decoded = createImageBitmap(new Blob([new Uint8Array(buffer, HEADER_BYTES)], {type: "image/jpeg"}));
  // Two may be decoded at once, but they are shown in order.
  decoding = decoding.then(() => decoded).then(bitmap => {
    if ($("picture").width !== bitmap.width || $("picture").height !== bitmap.height)
      Object.assign($("picture"), {width: bitmap.width, height: bitmap.height});
    screen2d.transferFromImageBitmap(bitmap);
    shown = {serial: number, width, height, position: floats.slice(0, 3), rotation: floats.slice(3, 7), tangents: floats.slice(7)};
    $("offline").hidden = true;
    drawOverlay();
    dispatchEvent(new Event("picture"));
  }).catch(console.error).then(() => from.send('{"do":"shown"}'));
}

// Where the picture lies on the stage: another browser may have given it another shape.
function pictureRect() {
  const {clientWidth, clientHeight} = $("stage");
  const scale = Math.min(clientWidth / shown.width, clientHeight / shown.height);
  const [width, height] = [shown.width * scale, shown.height * scale];
  return {left: (clientWidth - width) / 2, top: (clientHeight - height) / 2, width, height};
}

function project([x, y, z]) {
  const [left, right, down, up] = shown.tangents;
  const rect = pictureRect();
  return [rect.left + (x / -z - left) / (right - left) * rect.width / (state.stereo ? 2 : 1),
          rect.top + (up - y / -z) / (up - down) * rect.height];
}

function claimSize() {
  const size = [$("stage").clientWidth, $("stage").clientHeight].map(side => Math.round(side * Math.min(devicePixelRatio, 2)));
  if (!document.hidden && (shown?.width !== size[0] || shown?.height !== size[1])) send("resize", size);
}

// ---- The overlay ----

function strokeLine(pen, from, to) {
  const NEAR = -1e-3;
  let [a, b] = [toCamera(from), toCamera(to)];
  if (a[2] > b[2]) [a, b] = [b, a];
  if (a[2] > NEAR) return;
  if (b[2] > NEAR) b = add(a, add(b, a, -1), (NEAR - a[2]) / (b[2] - a[2]));
  pen.beginPath();
  pen.moveTo(...project(a));
  pen.lineTo(...project(b));
  pen.stroke();
}

function drawDot(pen, point, radius) {
  if (toCamera(point)[2] >= 0) return;
  pen.beginPath();
  pen.arc(...project(toCamera(point)), radius, 0, 2 * Math.PI);
  pen.fill();
}

// The chosen element's three arrows, each with what a pixel of dragging moves it by.
function handles() {
  const element = state.elements[chosen];
  if (!element || !shown || tool) return [];
  const box = element.crop ?? element.core;
  const base = box ? toWorld(element, add(box[0], add(box[1], box[0], -1), 0.5)) : element.position;
  const depth = -toCamera(base)[2];
  const length = HANDLE_PIXELS * depth * (shown.tangents[3] - shown.tangents[2]) / pictureRect().height;
  return depth <= 0 ? [] : [0, 1, 2].map(axis => {
    const tip = base.map((value, index) => value + (index === axis ? length : 0));
    const at = project(toCamera(tip));
    const along = add(at, project(toCamera(base)), -1);
    const scale = length / Math.max(along[0] ** 2 + along[1] ** 2, 100);
    return {axis, base, tip, at, perPixel: along.map(value => value * scale)};
  });
}

let overlayIsClear = true;

function drawOverlay() {
  const element = state.elements[chosen];
  if (!shown || (overlayIsClear && !element)) return;
  overlayIsClear = !element;
  const canvas = $("overlay");
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  if (!element) return;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  const box = tool ? null : element.crop ?? element.core;
  const corner = bits => toWorld(element, [0, 1, 2].map(axis => box[bits >> axis & 1][axis]));
  pen.strokeStyle = element.crop ? "#ffb85c" : "#ffffff70";
  for (let bits = 0; box && bits < 8; bits++)
    for (const bit of [1, 2, 4]) if (!(bits & bit)) strokeLine(pen, corner(bits), corner(bits | bit));
  pen.lineWidth = 2;
  for (const {axis, base, tip} of handles()) {
    pen.strokeStyle = pen.fillStyle = AXIS_COLORS[axis];
    strokeLine(pen, base, tip);
    drawDot(pen, tip, 6);
  }
  pen.strokeStyle = pen.fillStyle = "#ffb85c";
  state.marks.forEach((mark, index) => {
    drawDot(pen, mark, 5);
    if (index) strokeLine(pen, state.marks[index - 1], mark);
  });
}

// ---- The pointer ----

const pointers = new Map();
let heldHandle = null;
let travel = 0;

function inPicture(event) {
  const rect = pictureRect();
  return [(event.offsetX - rect.left) / rect.width, (event.offsetY - rect.top) / rect.height];
}

$("overlay").oncontextmenu = event => event.preventDefault();
$("overlay").onpointerdown = event => {
  if (!shown) return;
  $("overlay").setPointerCapture(event.pointerId);
  pointers.set(event.pointerId, [event.clientX, event.clientY]);
  heldHandle = handles().find(({at}) => Math.hypot(at[0] - event.offsetX, at[1] - event.offsetY) < 14);
  travel = 0;
  if (!tool) claimSize();
};
// A plain move waits for the browser's next frame before it is delivered.
$("overlay")["onpointerrawupdate" in window ? "onpointerrawupdate" : "onpointermove"] = event => {
  const before = pointers.get(event.pointerId);
  if (!before) return;
  const now = [event.clientX, event.clientY];
  const moved = add(now, before, -1);
  const step = moved.map(value => value / pictureRect().height);
  const other = [...pointers].find(([id]) => id !== event.pointerId)?.[1];
  pointers.set(event.pointerId, now);
  travel += Math.hypot(...moved);
  if (other) {
    const spread = point => Math.hypot(...add(point, other, -1)) + 1;
    send("pan", step.map(value => value / 2));
    send("zoom", [Math.log(spread(before) / spread(now))]);
  } else if (heldHandle) {
    state.elements[chosen].position[heldHandle.axis] += moved[0] * heldHandle.perPixel[0] + moved[1] * heldHandle.perPixel[1];
    sendPlacement();
  } else if (!tool || travel > 4) {
    send(event.buttons & 6 ? "pan" : event.shiftKey ? "look" : "orbit", step);
  }
};
$("overlay").onpointerup = $("overlay").onpointercancel = event => {
  if (pointers.delete(event.pointerId) && tool && travel <= 4 && event.type === "pointerup") mark(inPicture(event));
  heldHandle = null;
};
$("overlay").ondblclick = event => shown && !tool && send("focus", inPicture(event));
$("overlay").addEventListener("wheel", event => {
  event.preventDefault();
  send("zoom", [event.deltaY * (event.deltaMode ? 0.04 : event.ctrlKey ? 0.01 : 0.0012)]);
}, {passive: false});

// ---- Keys ----

const FLIGHT_KEYS = {KeyD: [1, 0, 0], KeyA: [-1, 0, 0], KeyE: [0, 1, 0], KeyQ: [0, -1, 0], KeyS: [0, 0, 1], KeyW: [0, 0, -1]};
const heldKeys = new Set();
let hurried = false;
let flownAt = null;

function fly() {
  const seconds = Math.min(performance.now() - flownAt, 100) / 1000 * (hurried ? 4 : 1);
  flownAt = heldKeys.size ? performance.now() : null;
  if (!heldKeys.size) return;
  send("fly", [...heldKeys].reduce((sum, key) => add(sum, FLIGHT_KEYS[key], seconds), [0, 0, 0]));
  requestAnimationFrame(fly);
}

onkeydown = event => {
  hurried = event.shiftKey;
  if (event.code === "Escape") return tool ? chooseTool(null) : choose(-1);
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input[type=number], select")) return;
  if (FLIGHT_KEYS[event.code]) {
    heldKeys.add(event.code);
    if (flownAt === null) {
      flownAt = performance.now();
      requestAnimationFrame(fly);
    }
  } else if (!event.repeat && !(event.code === "Space" && event.target.matches("button"))) {
    const [Digit1, Digit2, Digit3] = $("modes").children;
    ({Space: $("play"), KeyH: $("home"), KeyK: $("keyframe"), KeyP: $("photo"), Digit1, Digit2, Digit3})[event.code]?.click();
  }
};
onkeyup = event => {
  hurried = event.shiftKey;
  heldKeys.delete(event.code);
};
onblur = () => heldKeys.clear();

// ---- The connection ----

function connect() {
  socket = new WebSocket(location.href.replace(/^http/, "ws").replace(/#.*/, ""));
  socket.binaryType = "arraybuffer";
  socket.onmessage = ({data}) => {
    if (typeof data !== "string") return receivePicture(data);
    const message = JSON.parse(data);
    if (message.hello) {
      socket.send('{"do":"shown"}');
      claimSize();
    }
    if (message.state) showState(message.state);
    if (message.times) showTimes(message.times);
    if (message.note) showNote(message.note);
  };
  socket.onclose = () => {
    shown = null;
    $("offline").textContent = "plait has stopped, or the connection was lost. Trying again…";
    $("offline").hidden = false;
    setTimeout(connect, 1000);
  };
}
