// Tells painting from moving the picture, for a mouse, a pen and fingers. Places are [x, y] in CSS
// pixels from the element's corner.

const PALM_PX = 60; // a contact wider than this is no fingertip
const REST_MS = 600; // a finger that lies still for this long is not painting
const STILL_PX = 12;
const PEN_NEAR_MS = 1000; // the hand that holds a pen touches the glass just before and after it

const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
const middle = (places) => [0, 1].map((axis) => (places[0][axis] + places.at(-1)[axis]) / 2);

// `to` has: begin(place), extend(place), keep(), drop(), hover(place), move(from, to, factor).
export function watchGestures(element, to) {
  const movers = new Map(); // the pointers that are moving the picture, and where they are
  let painter = null;
  let penSeenMs = -Infinity;
  let isSpaceDown = false;

  function placeOf(event) {
    const box = element.getBoundingClientRect();
    return [event.clientX - box.left, event.clientY - box.top];
  }
  const isTouch = (event) => event.pointerType === "touch";
  const isPalm = (event) => isTouch(event) && Math.max(event.width, event.height) > PALM_PX;
  const isResting = (event) =>
    painter.isTouch && painter.reachPx < STILL_PX && event.timeStamp - painter.startMs > REST_MS;

  function end(isKept) {
    if (painter) (isKept ? to.keep : to.drop)();
    painter = null;
  }

  element.onpointerdown = (event) => {
    const place = placeOf(event);
    const isPenNear = painter?.isTouch === false || event.timeStamp - penSeenMs < PEN_NEAR_MS;
    if (isPalm(event) || (isTouch(event) && isPenNear)) return;
    element.setPointerCapture(event.pointerId);
    if (!isTouch(event)) movers.clear();
    else if (painter && !isResting(event)) movers.set(painter.id, painter.place);
    end(false);
    if (movers.size || event.button !== 0 || isSpaceDown) {
      movers.set(event.pointerId, place);
    } else {
      const { pointerId: id, timeStamp: startMs } = event;
      painter = { id, isTouch: isTouch(event), start: place, place, startMs, reachPx: 0 };
      to.begin(place);
    }
  };

  element.onpointermove = (event) => {
    const place = placeOf(event);
    if (event.pointerType === "pen") penSeenMs = event.timeStamp;
    if (!isTouch(event)) to.hover(place);
    if (event.pointerId === painter?.id) {
      if (isPalm(event)) return end(false); // a palm lands edge first
      painter.place = place;
      painter.reachPx = Math.max(painter.reachPx, distance(place, painter.start));
      to.extend(place);
    } else if (movers.has(event.pointerId)) {
      const before = [...movers.values()];
      movers.set(event.pointerId, place);
      const after = [...movers.values()];
      const spans = [before, after].map((places) => distance(places[0], places.at(-1)));
      to.move(middle(before), middle(after), spans[0] && spans[1] ? spans[1] / spans[0] : 1);
    }
  };

  element.onpointerup = element.onpointercancel = (event) => {
    if (event.pointerType === "pen") penSeenMs = event.timeStamp;
    movers.delete(event.pointerId);
    if (event.pointerId === painter?.id) end(event.type === "pointerup" && !isResting(event));
  };
  element.onpointerleave = () => to.hover(null);
  element.oncontextmenu = (event) => event.preventDefault();

  const ownUse = { passive: false };
  // Otherwise a quick stroke counts as a fling, and the browser spends the next tap on stopping it.
  element.addEventListener("touchstart", (event) => event.preventDefault(), ownUse);
  element.addEventListener(
    "wheel",
    (event) => {
      event.preventDefault();
      const stepPx = event.deltaY * (event.deltaMode ? 30 : 1) * (event.ctrlKey ? 4 : 1);
      const [x, y] = placeOf(event);
      to.move([x, y], [x - event.deltaX, y], 2 ** (-Math.max(-200, Math.min(stepPx, 200)) / 400));
    },
    ownUse,
  );
  for (const kind of ["keydown", "keyup", "blur"]) {
    window.addEventListener(kind, (event) => {
      if (kind === "blur" || event.key === " ") isSpaceDown = kind === "keydown";
    });
  }
}
