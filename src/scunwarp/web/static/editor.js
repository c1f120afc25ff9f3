// The selected photo with four draggable corners. The SVG's user units are the photo's pixels.
import { cancelDrag, endDrag, moveDrag, nudgeCorner, startDrag } from "./actions.js";
import { getFileUrl } from "./api.js";
import { getElement, setAttributes, setImageUrl } from "./dom.js";
import { getScreen, getSelectedPage, isConvex } from "./selectors.js";
import { getState } from "./store.js";

const HANDLE_RADIUS_PX = 22; // 44 px across, the usual minimum for a touch target
const MARGIN_PX = HANDLE_RADIUS_PX + 4;
const MAGNIFICATION = 4;
const SHIFT_KEY_STEP = 10;
const ARROW_DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const editor = getElement("editor");
const magnifier = getElement("magnifier");
const image = editor.querySelector("image");
const polygon = editor.querySelector("polygon");
const handles = [...editor.querySelectorAll("circle")];

/** Return the view box that holds the photo and any corners outside it, and its photo pixels per CSS pixel. */
function computeView([width, height], corners) {
  const xs = [0, width, ...corners.map(([x]) => x)];
  const ys = [0, height, ...corners.map(([, y]) => y)];
  const [left, top] = [Math.min(...xs), Math.min(...ys)];
  const [spanX, spanY] = [Math.max(...xs) - left, Math.max(...ys) - top];
  const getInnerLength = (length) => Math.max(1, length - 2 * MARGIN_PX);
  const scale = Math.max(spanX / getInnerLength(editor.clientWidth), spanY / getInnerLength(editor.clientHeight));
  const margin = MARGIN_PX * scale;
  return { scale, viewBox: [left - margin, top - margin, spanX + 2 * margin, spanY + 2 * margin] };
}

export function renderEditor(state) {
  const page = getSelectedPage(state);
  const size = page && state.photos[page.photoId].size;
  const screen = getScreen(state, page);
  const corners = state.drag?.corners ?? screen?.corners ?? [];
  setImageUrl(image, size ? getFileUrl(page.photoId, "preview.jpg") : null, "href");
  for (const element of [polygon, ...handles]) setAttributes(element, { hidden: !screen });
  const activeIndex = state.drag?.cornerIndex ?? handles.findIndex((handle) => handle.matches(":focus-visible"));
  setAttributes(magnifier, { hidden: !screen || activeIndex < 0 });
  if (!size) return;

  // The view follows the committed corners, so it does not move under a drag.
  const { scale, viewBox } = computeView(size, screen?.corners ?? []);
  setAttributes(editor, { viewBox: viewBox.join(" ") });
  editor.classList.toggle("uncertain", Boolean(screen?.uncertain));
  editor.classList.toggle("invalid", !isConvex(corners));
  setAttributes(image, { width: size[0], height: size[1] });
  setAttributes(polygon, { points: corners.join(" ") });
  corners.forEach(([cx, cy], index) => setAttributes(handles[index], { cx, cy, r: HANDLE_RADIUS_PX * scale }));

  if (!screen || activeIndex < 0) return;
  const [x, y] = corners[activeIndex];
  const side = (magnifier.clientWidth * scale) / MAGNIFICATION;
  setAttributes(magnifier, { viewBox: [x - side / 2, y - side / 2, side, side].join(" ") });
  magnifier.classList.toggle("right", x < viewBox[0] + viewBox[2] / 2);
}

/** Return the pointer's position in photo pixels, clamped to the editor. */
function getPointerPosition({ clientX, clientY }) {
  const { left, right, top, bottom } = editor.getBoundingClientRect();
  const point = new DOMPoint(Math.min(Math.max(clientX, left), right), Math.min(Math.max(clientY, top), bottom));
  const { x, y } = point.matrixTransform(editor.getScreenCTM().inverse());
  return [x, y];
}

function onDragEvent(type, listener) {
  editor.addEventListener(type, (event) => event.pointerId === getState().drag?.pointerId && listener(event));
}

export function bindEditor() {
  const redraw = () => renderEditor(getState());
  handles.forEach((handle, cornerIndex) => {
    handle.addEventListener("pointerdown", (event) => {
      if (event.button !== 0 || getState().drag) return;
      handle.setPointerCapture(event.pointerId);
      startDrag(event.pointerId, cornerIndex, getPointerPosition(event));
    });
    handle.addEventListener("keydown", (event) => {
      const direction = ARROW_DIRECTIONS[event.key];
      if (event.key === "Escape") cancelDrag();
      if (!direction) return;
      event.preventDefault();
      nudgeCorner(cornerIndex, direction.map((value) => value * (event.shiftKey ? SHIFT_KEY_STEP : 1)));
    });
    for (const type of ["focus", "blur"]) handle.addEventListener(type, redraw);
  });
  onDragEvent("pointermove", (event) => moveDrag(getPointerPosition(event)));
  onDragEvent("pointerup", endDrag);
  onDragEvent("pointercancel", cancelDrag);
  new ResizeObserver(redraw).observe(editor.parentElement);
}
