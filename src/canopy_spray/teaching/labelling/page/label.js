// The labelling page: questions first, paint for corrections, then the model.

import { colouredLayer, Easel } from "./easel.js";
import { Server } from "./server.js";

const SURROUNDINGS = 14; // radii of the ring, each way
const POLL_MS = 300;
const ASK_HINT =
  "Canopy is the leaves to be sprayed. Grass, soil, shadows, sky and the rows behind are " +
  "background. If the ring holds both, say unsure. Magenta is the best guess so far.";
const PAINT_HINT =
  "Paint over mistakes, and leave edges unpainted. Zoom with the wheel or two fingers, and pan " +
  "with two fingers, the right button or the arrow keys.";
const MODEL_HINT =
  "Magenta is what the model would spray. Look at every frame. Paint over its mistakes or answer " +
  "more questions, or press Finish to keep it.";
const STALE_HINT =
  "The white result is out of date: it was made before your last changes. Make the model again.";

const find = (selector) => document.querySelector(selector);
const findAll = (selector) => [...document.querySelectorAll(selector)];
const choice = (name, value) => find(`[name=${name}]${value ? `[value=${value}]` : ":checked"}`);
const make = (tag, properties) => Object.assign(document.createElement(tag), properties);

const server = new Server(showProblem);
const frames = new Map(); // by id: what the server says of each, and this page's strokes on it
const easel = new Easel(find("#stage"), brush, (stroke) => setStrokes([...frame.strokes, stroke]));
let state = null;
let frame = null;
let queue = Promise.resolve();
let isLearning = false;

function showProblem(text) {
  Object.assign(find("#problem"), { textContent: text, hidden: !text });
}

const unsaved = () => [...frames.values()].filter((one) => one.strokes !== one.saved);
const isModelCurrent = () => state.model?.version === state.version && !unsaved().length;
const task = () => (state.view ? choice("task").value : "choose-view");

function brush() {
  return frame?.refusal ? null : { name: choice("brush").value, widthPx: +find("#size").value };
}

// One exchange at a time, so that each save carries the revision that the last one gave.
function inTurn(exchange = async () => {}) {
  queue = queue.then(async () => {
    try {
      for (const one of unsaved()) {
        const { base, strokes, revision } = one;
        const reply = await server.send(`frames/${one.id}/paint`, { base, strokes, revision });
        Object.assign(one, { saved: strokes, revision: reply.revision });
      }
      update((await exchange()) ?? (await server.send("state")));
    } catch (error) {
      showProblem(unsaved().length ? `Not saved. ${error.message}` : error.message);
    }
  });
  return queue;
}

function act(exchange) {
  showProblem("");
  return inTurn(exchange);
}

function update(latest) {
  if (document.body.classList.contains("finished")) return;
  state = latest;
  for (const told of state.frames) {
    if (!frames.has(told.id)) frames.set(told.id, { button: frameButton(told), undone: [] });
    Object.assign(frames.get(told.id), told);
  }
  const buttons = state.frames.map(({ id }) => frames.get(id).button);
  const shown = findAll("nav button");
  if (buttons.length !== shown.length || buttons.some((one, place) => one !== shown[place])) {
    find("nav").replaceChildren(...buttons);
  }
  if (!buttons.includes(frame?.button)) choose(frames.get(state.frames[0].id));
  if (state.no_teacher && !state.question) choice("task", "paint").checked = true;
  if (state.is_looking) setTimeout(inTurn, POLL_MS);
  render();
}

function frameButton({ id, name }) {
  const picture = make("span");
  picture.append(make("img", { src: `frames/${id}/shown`, alt: "" }));
  picture.append(make("img", { className: "result", alt: "" }));
  const button = make("button");
  button.append(picture, name, make("b"));
  button.onclick = () => {
    choice("task", "paint").checked = true;
    choose(frames.get(id));
    render();
  };
  return button;
}

async function choose(one) {
  frame = one;
  find("#photo").src = `frames/${one.id}/photo`;
  easel.show(one);
  one.loading ??= server.send(`frames/${one.id}/paint`).then(async (paint) => {
    const layer = paint.base && (await colouredLayer(paint.base));
    Object.assign(one, paint, { layer, saved: paint.strokes });
    render();
  });
  await one.loading.catch((error) => showProblem(error.message));
}

function setStrokes(strokes, undone = []) {
  Object.assign(frame, { strokes, undone });
  render();
  act();
}

// While questions are being answered, the teacher's guess is newer than any model.
const showsModel = () => state.model && (task() === "paint" || isModelCurrent());

function resultOf({ id }) {
  return `frames/${id}/${showsModel() ? `model?${state.model.version}` : `guess?${state.version}`}`;
}

function setAttributes(node, values) {
  for (const [name, value] of Object.entries(values)) {
    if (node.getAttribute(name) !== `${value}`) node.setAttribute(name, value);
  }
}

function hint() {
  if (isLearning) return "The model is learning. That takes up to half a minute…";
  if (!state.view) return "";
  if (task() === "paint" && frame.refusal) return frame.refusal;
  if (showsModel()) return isModelCurrent() ? MODEL_HINT : STALE_HINT;
  if (task() === "paint") return PAINT_HINT;
  if (state.question) return ASK_HINT;
  return state.is_looking ? "Looking at the frames for the first question…" : "Nothing to ask.";
}

function render() {
  const asks = task() === "ask";
  for (const section of findAll("section")) section.hidden = section.id !== task();
  document.body.classList.toggle("stale", Boolean(showsModel() && !isModelCurrent()));
  document.body.classList.toggle("no-result", !find("#show-result").checked);
  find("#view").value = state.view ?? "";
  find("#status").textContent = hint();
  const verdict = isModelCurrent() ? [...state.model.notes, ...state.model.warnings] : [];
  const notices = new Set([state.no_teacher, ...state.notices, ...verdict].filter(Boolean));
  find("#notices").replaceChildren(...[...notices].map((textContent) => make("li", { textContent })));
  for (const one of state.frames.map(({ id }) => frames.get(id))) {
    const marks = [one.is_painted && "painted", one.answers && `${one.answers} answered`];
    one.button.querySelector("b").textContent = marks.filter(Boolean).join(", ");
    one.button.setAttribute("aria-current", asks ? one.id === state.question?.frame : one === frame);
    setAttributes(one.button.querySelector(".result"), { src: resultOf(one) });
  }
  find("#learn").disabled = find("#finish").disabled = isLearning || state.is_looking;
  find("#undo").disabled = !frame.strokes?.length;
  find("#redo").disabled = !frame.undone.length;
  setAttributes(find("#sheet .result"), { src: resultOf(frame) });
  easel.draw();
  renderQuestion();
}

function renderQuestion() {
  const { question, answers, enough } = state;
  find("#ask").style.visibility = question ? "" : "hidden";
  find("#count").textContent = answers < enough ? `${answers + 1} of ${enough}` : `${answers} so far`;
  find("#back").disabled = !state.last_answered;
  if (!question) return;
  const { x_px: cx, y_px: cy, radius_px: r } = question;
  const asked = frames.get(question.frame);
  const [width, height] = asked.size;
  const reach = Math.min(SURROUNDINGS * r, width / 2, height / 2);
  const corner = [cx, cy].map((at, axis) =>
    Math.min(Math.max(at - reach, 0), asked.size[axis] - 2 * reach),
  );
  setAttributes(find("#close-up"), { viewBox: [...corner, 2 * reach, 2 * reach].join(" ") });
  setAttributes(find("#whole"), { viewBox: `0 0 ${width} ${height}` });
  for (const ring of findAll("circle")) setAttributes(ring, { cx, cy, r });
  for (const image of findAll("image")) {
    const href = image.matches(".result") ? resultOf(asked) : `frames/${asked.id}/shown`;
    setAttributes(image, { href, width, height });
  }
}

async function answer(question, given) {
  // A second press would answer a question that has not been seen.
  if (!question || isLearning || find("#ask").ariaBusy === "true") return;
  find("#ask").ariaBusy = "true";
  const before = state.answers;
  await act(() => server.send(`frames/${question.frame}/answer`, { ...question, answer: given }));
  find("#ask").ariaBusy = "false";
  if (before < state.enough && state.answers >= state.enough) learn();
}

async function learn() {
  isLearning = true;
  render();
  await act(() => server.send("learn", {}));
  isLearning = false;
  if (isModelCurrent()) choice("task", "paint").checked = find("#show-result").checked = true;
  render();
}

// Only a model that has been shown is saved.
function finish() {
  if (!isModelCurrent()) return learn();
  act(async () => {
    const { model } = await server.send("finish", { version: state.model.version });
    document.onkeydown = null;
    document.body.className = "finished";
    document.body.replaceChildren("The model that you saw is saved as:");
    document.body.append(make("pre", { textContent: model }), "You can close this tab.");
    return state;
  });
}

for (const button of findAll("#choose-view button")) {
  button.onclick = () => act(() => server.send("view", { view: button.value }));
}
for (const button of findAll("#ask button[value]")) {
  button.onclick = () => answer(state.question, button.value);
}
for (const input of findAll("[name=task], #show-result")) input.onchange = render;
find("#view").onchange = ({ target: { value: view } }) => act(() => server.send("view", { view }));
find("#back").onclick = () => answer(state.last_answered, "");
find("#undo").onclick = () =>
  setStrokes(frame.strokes.slice(0, -1), [...frame.undone, frame.strokes.at(-1)]);
find("#redo").onclick = () =>
  setStrokes([...frame.strokes, frame.undone.at(-1)], frame.undone.slice(0, -1));
find("#zoom-in").onclick = () => easel.nudge(1.5);
find("#zoom-out").onclick = () => easel.nudge(1 / 1.5);
find("#fit").onclick = () => easel.nudge(0);
find("#learn").onclick = learn;
find("#finish").onclick = finish;

const PANS = { arrowleft: [-0.2, 0], arrowright: [0.2, 0], arrowup: [0, -0.2], arrowdown: [0, 0.2] };
const KEYS = {
  ask: {
    ...Object.fromEntries(findAll("#ask button[value]").map((one) => [one.value[0], one])),
    backspace: find("#back"),
    "ctrl+z": find("#back"),
    "ctrl+s": find("#learn"),
  },
  paint: {
    ...Object.fromEntries(findAll("[name=brush]").map((one) => [one.value[0], one])),
    "ctrl+z": find("#undo"),
    "ctrl+shift+z": find("#redo"),
    "ctrl+y": find("#redo"),
    "ctrl+s": find("#learn"),
    "+": find("#zoom-in"),
    "=": find("#zoom-in"),
    "-": find("#zoom-out"),
    0: find("#fit"),
  },
};

document.onkeydown = (event) => {
  if (!state) return;
  const held = event.ctrlKey || event.metaKey ? `ctrl+${event.shiftKey ? "shift+" : ""}` : "";
  const key = held + event.key.toLowerCase();
  const control = KEYS[task()]?.[key];
  const pans = task() === "paint" && !event.target.matches("select, #size");
  const isForPanning = pans && (key in PANS || (key === " " && easel.canvas.matches(":hover")));
  if (control || isForPanning) event.preventDefault();
  if (pans && key in PANS) easel.nudge(1, PANS[key]);
  if (!(event.repeat && task() === "ask")) control?.click();
};

window.onbeforeunload = (event) => {
  if (unsaved().length) event.preventDefault();
};

inTurn();
