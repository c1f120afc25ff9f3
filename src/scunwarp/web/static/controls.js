// The buttons, options, messages and result pane.
import * as actions from "./actions.js";
import { deleteSession, getFileUrl } from "./api.js";
import { getElement, resizeChildren, setAttributes, setImageUrl, setText } from "./dom.js";
import {
  countScreens, getPageError, getPages, getResult, getScreen, getSelectedPage, getUncertainPages,
} from "./selectors.js";
import { setState } from "./store.js";
import { selectComputeTask, selectUploadTask } from "./tasks.js";

const options = getElement("options");

function updateElement(id, { text, ...attributes }) {
  setAttributes(getElement(id), attributes);
  if (text !== undefined) setText(getElement(id), text);
}

function getStatusText(state, page) {
  const screen = getScreen(state, page);
  if (!screen) return getPageError(state, page) ? "" : "Finding the screen…";
  if (state.cornersRejected) return "The corner went back, because the outline must be convex.";
  if (screen.edited) return "Using your corners.";
  if (screen.added) return "Drag the corners onto the other screen.";
  if (screen.uncertain) return "Unsure where the screen is. Drag any corner that is wrong.";
  return "Drag a corner if it is wrong. The arrow keys move it by one pixel.";
}

function renderMessages({ errors, offline }) {
  updateElement("offline", { hidden: !offline });
  updateElement("errors", { hidden: !errors.length });
  const items = resizeChildren(getElement("error-list"), errors.length, () => document.createElement("li"));
  items.forEach((item, index) => setText(item, errors[index]));
}

function renderSummary(state) {
  const pageCount = getPages(state).length;
  const uncertainCount = getUncertainPages(state).length;
  const task = state.offline ? null : selectComputeTask(state) ?? selectUploadTask(state);
  const fraction = task && state.progress?.taskKey === task.key ? state.progress.fraction : null;
  updateElement("summary", { text: pageCount === 1 ? "1 page" : `${pageCount} pages` });
  updateElement("next-uncertain", { hidden: !uncertainCount, text: `${uncertainCount} to check` });
  updateElement("activity", { text: task?.label ?? "" });
  updateElement("progress", { hidden: !task, value: fraction });
  updateElement("cancel-download", { hidden: !state.download });
}

function createScreenButton(screenIndex) {
  const button = document.createElement("button");
  setText(button, `Screen ${screenIndex + 1}`);
  button.addEventListener("click", () => actions.selectScreen(screenIndex));
  return button;
}

function renderPhotoPane(state, page) {
  const pages = getPages(state);
  const screen = getScreen(state, page);
  const screenCount = countScreens(state, page.photoId);
  updateElement("photo-name", { text: state.photos[page.photoId].name });
  updateElement("status", { text: getStatusText(state, page) });
  updateElement("move-earlier", { disabled: page === pages[0] });
  updateElement("move-later", { disabled: page === pages.at(-1) });
  updateElement("retry-page", { hidden: !getPageError(state, page) });
  updateElement("confirm-corners", { hidden: !screen?.uncertain });
  updateElement("reset-corners", { disabled: !screen?.edited });
  updateElement("add-screen", { disabled: !screen });
  updateElement("screen-choices", { hidden: screenCount < 2 });
  resizeChildren(getElement("screen-choices"), screenCount, createScreenButton).forEach((button, index) => {
    setAttributes(button, { "aria-pressed": String(index === page.screenIndex) });
  });
}

function renderResultPane(state, page) {
  const screen = getScreen(state, page);
  const result = getResult(state, page);
  const error = getPageError(state, page);
  const resultUrl = result?.complete ? getFileUrl(result.id, "result.png") : null;
  setImageUrl(getElement("bicubic"), result?.id ? getFileUrl(result.id, "bicubic.jpg") : null);
  setImageUrl(getElement("result"), resultUrl);
  updateElement("comparison-controls", { hidden: !resultUrl });
  updateElement("result-status", { hidden: Boolean(resultUrl), text: error ?? (screen ? "Rendering…" : "Waiting…") });
  updateElement("result-size", { text: result?.size?.join(" × ") ?? "" });
  updateElement("open-result", { href: resultUrl });
  updateElement("rotate", { disabled: !screen });
}

function renderDownloadButton({ download }, format, isAvailable) {
  const text = download?.format === format ? `Preparing ${format.toUpperCase()}…` : `Download ${format.toUpperCase()}`;
  updateElement(`download-${format}`, { disabled: !isAvailable || Boolean(download), text });
}

export function renderControls(state) {
  const page = getSelectedPage(state);
  renderMessages(state);
  updateElement("welcome", { hidden: Boolean(page) || !state.config });
  updateElement("workspace", { hidden: !page });
  updateElement("talk-actions", { hidden: !page && !state.history.length });
  updateElement("undo", { disabled: !state.history.length });
  renderDownloadButton(state, "pdf", Boolean(page));
  if (!page) return;
  renderDownloadButton(state, "png", !getPageError(state, page));
  renderSummary(state);
  renderPhotoPane(state, page);
  renderResultPane(state, page);
  for (const input of options.elements) {
    const property = input.type === "checkbox" ? "checked" : "value";
    if (input[property] !== state.talk.options[input.name]) input[property] = state.talk.options[input.name];
  }
}

/** Return a Tesseract code's name, such as "German (deu)". */
function getLanguageName(code) {
  const [, language] = code.match(/^([a-z]{3})(_|$)/) ?? [];
  const name = language && new Intl.DisplayNames("en", { type: "language", fallback: "none" }).of(language);
  return name ? `${name} (${code})` : code;
}

async function startOver() {
  if (!confirm("Delete all photos and edits? This cannot be undone.")) return;
  setState({ closed: true }); // Stops the schedulers, which would otherwise create the session again.
  await deleteSession().catch(() => {}); // A server that has stopped holds no photos.
  location.replace(location.pathname);
}

export function bindControls(config) {
  const clickActions = {
    "add-photos": () => getElement("file-input").click(),
    "choose-photos": () => getElement("file-input").click(),
    "undo": actions.undo,
    "start-over": startOver,
    "download-pdf": () => actions.requestDownload("pdf"),
    "download-png": () => actions.requestDownload("png"),
    "cancel-download": () => setState({ download: null }),
    "retry": () => setState({ offline: false }),
    "dismiss-errors": () => setState({ errors: [] }),
    "next-uncertain": actions.selectNextUncertainPage,
    "move-earlier": () => actions.movePage(-1),
    "move-later": () => actions.movePage(1),
    "remove-page": actions.removePage,
    "retry-page": actions.retryPage,
    "confirm-corners": actions.confirmCorners,
    "reset-corners": actions.resetCorners,
    "add-screen": actions.addScreen,
    "rotate": actions.rotateScreen,
  };
  for (const [id, action] of Object.entries(clickActions)) getElement(id).addEventListener("click", () => action());
  options.addEventListener("input", ({ target }) => {
    actions.setOption(target.name, target.type === "checkbox" ? target.checked : target.value);
  });
  getElement("divider").addEventListener("input", ({ target }) => {
    getElement("comparison").style.setProperty("--divider", `${target.value}%`);
  });
  addEventListener("keydown", (event) => {
    if ((event.ctrlKey || event.metaKey) && !event.shiftKey && event.key === "z") actions.undo();
  });

  updateElement("upload-limit", { text: String(config.max_upload_mb) });
  updateElement("ocr-error", { text: config.ocr_error ?? "" });
  options.elements.ocrLanguage.append(...config.ocr_languages.map((code) => new Option(getLanguageName(code), code)));
}
