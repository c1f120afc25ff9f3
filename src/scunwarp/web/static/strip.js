// The strip of page thumbnails.
import { removePage, selectAdjacentPage, selectPage } from "./actions.js";
import { getFileUrl } from "./api.js";
import { getElement, resizeChildren, setAttributes, setImageUrl, setText } from "./dom.js";
import { getPageError, getPages, getResult, getScreen, getSelectedPage, isFinished } from "./selectors.js";
import { getState } from "./store.js";

const BADGES = { failed: "Failed", uncertain: "Check", pending: "…" };
const KEY_ACTIONS = {
  ArrowLeft: () => selectAdjacentPage(-1),
  ArrowRight: () => selectAdjacentPage(1),
  Delete: removePage,
  Backspace: removePage,
};

const strip = getElement("strip");

function getPageStatus(state, page) {
  if (getPageError(state, page)) return "failed";
  if (getScreen(state, page)?.uncertain) return "uncertain";
  return isFinished(state, page) ? "complete" : "pending";
}

function createItem(index) {
  const item = getElement("page-template").content.firstElementChild.cloneNode(true);
  item.addEventListener("click", () => selectPage(getPages(getState())[index].id));
  return item;
}

/** Scroll the strip, and not the document, until `item` is in view. */
function revealItem(item) {
  const [outer, inner] = [strip, item].map((element) => element.getBoundingClientRect());
  if (inner.left >= outer.left && inner.right <= outer.right) return;
  strip.scrollLeft += (inner.left + inner.right - outer.left - outer.right) / 2;
}

export function renderStrip(state) {
  const pages = getPages(state);
  const selectedPage = getSelectedPage(state);
  const previousButton = strip.querySelector("[aria-current]");
  resizeChildren(strip, pages.length, createItem).forEach((item, index) => {
    const page = pages[index];
    const button = item.firstElementChild;
    const [image, badge, caption] = button.children;
    const { name, size, detections = [] } = state.photos[page.photoId];
    const result = getResult(state, page);
    const status = getPageStatus(state, page);
    const isSelected = page === selectedPage;
    setAttributes(item, { "data-status": status });
    setAttributes(button, { "aria-current": isSelected && "true", tabindex: isSelected ? 0 : -1, title: name });
    setImageUrl(image, size ? getFileUrl(result?.complete ? result.id : page.photoId, "thumbnail.jpg") : null);
    setText(badge, BADGES[status] ?? (detections.length > 1 ? `${detections.length} screens` : ""));
    setText(caption, `${index + 1}  ${name}`);
  });
  const selectedButton = strip.querySelector("[aria-current]");
  if (selectedButton && selectedButton !== previousButton) revealItem(selectedButton);
}

export function bindStrip() {
  strip.addEventListener("keydown", (event) => {
    if (!(event.key in KEY_ACTIONS)) return;
    event.preventDefault();
    KEY_ACTIONS[event.key]();
    strip.querySelector("[aria-current]")?.focus({ preventScroll: true });
  });
}
