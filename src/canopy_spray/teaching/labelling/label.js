// The page sends strokes and the server paints the mask, so what is saved has exact values.

const element = (id) => document.getElementById(id);
const canvas = element("paint");
const pen = canvas.getContext("2d");
const HINT =
  "Paint a few strokes on the canopy that should be sprayed, sunny and shaded. Paint background " +
  "on everything else: grass, soil, shadows, sky and the rows behind. Leave edges unpainted.";

const state = await (await fetch("state")).json();
let frame = null;
let stroke = null;
let saving = Promise.resolve();
let results = 0;

function say(text, isProblem = false) {
  element("status").textContent = text;
  element("status").classList.toggle("problem", isProblem);
}

async function post(path, content) {
  const response = await fetch(path, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(content),
  }).catch(() => {
    throw new Error("canopy-spray label has stopped. Start it again to go on.");
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.problem);
  return answer;
}

// One save at a time, so that each carries the revision that the last one gave.
function saveChanges() {
  saving = saving.catch(() => {}).then(async () => {
    for (const one of state.frames.filter((each) => each.saved !== each.strokes)) {
      const { strokes, revision } = one;
      const answer = await post(`frames/${one.index}/strokes`, { strokes, revision });
      Object.assign(one, { saved: strokes, revision: answer.revision });
    }
  });
  return saving;
}

function setStrokes(strokes) {
  frame.strokes = strokes;
  redraw();
  saveChanges().then(
    () => element("status").classList.contains("problem") && say(HINT),
    (error) => say(`Not saved. ${error.message}`, true),
  );
}

function draw({ brush, width, points }) {
  pen.globalCompositeOperation = brush === "eraser" ? "destination-out" : "source-over";
  pen.strokeStyle = `rgb(${state.paints[brush] ?? [0, 0, 0]})`;
  pen.lineWidth = width * canvas.width;
  pen.lineCap = pen.lineJoin = "round";
  pen.beginPath();
  for (const [x, y] of points) pen.lineTo(x * canvas.width, y * canvas.height);
  const [x, y] = points.at(-1);
  pen.lineTo(x * canvas.width + 0.01, y * canvas.height); // so that a click leaves a dot
  pen.stroke();
}

function redraw() {
  canvas.width = frame.earlier.width;
  canvas.height = frame.earlier.height;
  pen.drawImage(frame.earlier, 0, 0);
  frame.strokes.forEach(draw);
  element("undo").disabled = frame.strokes.length === 0;
}

function showPictures() {
  const name = element("show-result").checked ? `result.jpg?${results}` : "photo.jpg";
  for (const one of state.frames) {
    one.button.firstChild.src = `frames/${one.index}/${name}`;
    one.button.setAttribute("aria-current", one === frame);
  }
  element("photo").src = frame.button.firstChild.src;
}

function choose(one) {
  frame = one;
  element("sheet").style.setProperty("--aspect", one.earlier.width / one.earlier.height);
  showPictures();
  redraw();
}

function pointOf(event) {
  const box = canvas.getBoundingClientRect();
  const parts = [(event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height];
  return parts.map((part) => Number(Math.min(Math.max(part, -0.9), 1.9).toFixed(4)));
}

function endStroke() {
  if (stroke) setStrokes([...frame.strokes, stroke]);
  stroke = null;
}

function showResult() {
  results += 1;
  Object.assign(element("show-result"), { disabled: false, checked: true });
  showPictures();
}

const brushWidth = () => element("size").value / 1000;
const brushButton = (brush) => document.querySelector(`[name=brush][value=${brush}]`);

canvas.onpointerdown = (event) => {
  if (event.button !== 0 || !event.isPrimary || !frame) return;
  canvas.setPointerCapture(event.pointerId);
  const brush = document.querySelector("[name=brush]:checked").value;
  stroke = { brush, width: brushWidth(), points: [pointOf(event)] };
  draw(stroke);
};
canvas.onpointermove = (event) => {
  if (!event.isPrimary) return;
  const point = pointOf(event);
  const [left, top, width] = [...point, brushWidth()].map((part) => `${part * 100}%`);
  Object.assign(element("ring").style, { left, top, width });
  element("ring").hidden = false;
  if (!stroke) return;
  stroke.points.push(point);
  draw({ ...stroke, points: stroke.points.slice(-2) });
};
canvas.onpointerup = canvas.onpointercancel = endStroke;
canvas.onpointerleave = () => (element("ring").hidden = true);

element("undo").onclick = () => setStrokes(frame.strokes.slice(0, -1));
element("show-result").onchange = showPictures;

element("save").onclick = async () => {
  element("save").disabled = true;
  try {
    await saveChanges();
    say("Saved. The model is learning from your strokes…");
    await post("teach", { view: element("view").value });
    showResult();
    say(
      "Magenta is what the model would spray. Check every frame, paint over its mistakes and " +
        "save again. Finish when it looks right.",
    );
  } catch (error) {
    say(error.message, true);
  }
  element("save").disabled = false;
};

element("finish").onclick = async () => {
  try {
    await saveChanges();
    const code = document.createElement("pre");
    code.textContent = (await post("finish", { view: element("view").value })).command;
    document.onkeydown = null;
    document.body.className = "finished";
    document.body.replaceChildren("Your labels are saved. To make the model, run:", code);
  } catch (error) {
    say(error.message, true);
  }
};

document.onkeydown = (event) => {
  const key = event.key.toLowerCase();
  const target =
    event.ctrlKey || event.metaKey
      ? { z: element("undo"), s: element("save") }[key]
      : brushButton({ c: "canopy", b: "background", e: "eraser" }[key]);
  if (!target) return;
  event.preventDefault();
  target.click();
};

window.onbeforeunload = (event) => {
  if (state.frames.some((one) => one.saved !== one.strokes)) event.preventDefault();
};

for (const [brush, rgb] of Object.entries(state.paints)) {
  brushButton(brush).nextSibling.style.background = `rgb(${rgb})`;
}
for (const [index, one] of state.frames.entries()) {
  const earlier = await (await fetch(`frames/${index}/earlier.png`)).blob();
  const button = document.createElement("button");
  button.append(Object.assign(new Image(), { alt: "" }), one.name);
  button.onclick = () => choose(one);
  Object.assign(one, { index, button, saved: one.strokes });
  one.earlier = await createImageBitmap(earlier);
}
element("frames").append(...state.frames.map((one) => one.button));
element("view").value = state.view;
choose(state.frames[0]);
if (state.taught) showResult();
say(HINT);
