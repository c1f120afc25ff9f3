// The state changes that the user can cause.
import {
  countScreens, getPages, getScreen, getScreenKey, getSelectedPage, getUncertainPages, isConvex,
} from "./selectors.js";
import { getState, setState } from "./store.js";

const MAX_UNDO_STEPS = 200;
const BYTES_PER_MB = 2 ** 20;

/** Apply `changes` to the talk as one undo step. Consecutive edits with one `mergeKey` share a step. */
function editTalk(changes, stateChanges = {}, mergeKey = null) {
  const { talk, history, selectedPageId } = getState();
  const merged = mergeKey !== null && history.at(-1)?.mergeKey === mergeKey;
  setState({
    talk: { ...talk, ...changes },
    history: merged ? history : [...history, { talk, selectedPageId, mergeKey }].slice(-MAX_UNDO_STEPS),
    drag: null,
    cornersRejected: false,
    ...stateChanges,
  });
}

function editScreen(changes, mergeKey) {
  const state = getState();
  const key = getScreenKey(getSelectedPage(state));
  const edits = { ...state.talk.edits, [key]: { ...state.talk.edits[key], ...changes } };
  editTalk({ edits }, {}, mergeKey && `${key}/${mergeKey}`);
}

export function undo() {
  const { history } = getState();
  if (!history.length) return;
  const { talk, selectedPageId } = history.at(-1);
  setState({ talk, selectedPageId, history: history.slice(0, -1), drag: null, cornersRejected: false });
}

export function reportError(message) {
  setState({ errors: [...getState().errors, message] });
}

function getFileError(file, maxUploadMb) {
  if (file.type.startsWith("video/")) return "This is a video. Extract its slides with the `scunwarp slides` command.";
  if (file.size > maxUploadMb * BYTES_PER_MB) return `The file exceeds the limit of ${maxUploadMb} MB.`;
  return null;
}

/** Append one page for each file, and select the first of them. */
export function addFiles(files) {
  const photos = {};
  const collator = new Intl.Collator(undefined, { numeric: true });
  for (const file of [...files].sort((a, b) => collator.compare(a.name, b.name))) {
    const error = getFileError(file, getState().config.max_upload_mb);
    if (error) reportError(`${file.name}: ${error}`);
    else photos[crypto.randomUUID()] = { name: file.name, file };
  }
  const photoIds = Object.keys(photos);
  if (!photoIds.length) return;
  const state = getState();
  const pages = photoIds.map((photoId) => ({ id: crypto.randomUUID(), photoId, screenIndex: 0 }));
  editTalk({ pages: [...state.talk.pages, ...pages] }, {
    photos: { ...state.photos, ...photos },
    unsortedBatches: [...state.unsortedBatches, photoIds],
    selectedPageId: pages[0].id,
  });
}

export function selectPage(pageId) {
  setState({ selectedPageId: pageId, drag: null, cornersRejected: false });
}

/** Select the page `step` positions from the selected one, if there is one. */
export function selectAdjacentPage(step) {
  const page = getAdjacentPage(getState(), step);
  if (page) selectPage(page.id);
}

function getAdjacentPage(state, step) {
  const pages = getPages(state);
  return pages[pages.indexOf(getSelectedPage(state)) + step];
}

export function selectNextUncertainPage() {
  const state = getState();
  const pages = getPages(state);
  const selectedIndex = pages.indexOf(getSelectedPage(state));
  const uncertainPages = getUncertainPages(state);
  selectPage((uncertainPages.find((page) => pages.indexOf(page) > selectedIndex) ?? uncertainPages[0]).id);
}

export function removePage() {
  const state = getState();
  const removed = getSelectedPage(state);
  const neighbor = getAdjacentPage(state, 1) ?? getAdjacentPage(state, -1);
  editTalk({ pages: state.talk.pages.filter((page) => page !== removed) }, { selectedPageId: neighbor?.id ?? null });
}

/** Swap the selected page with the one `step` positions away. */
export function movePage(step) {
  const state = getState();
  const [moved, neighbor] = [getSelectedPage(state), getAdjacentPage(state, step)];
  if (!neighbor) return;
  const pages = state.talk.pages.map((page) => (page === moved ? neighbor : page === neighbor ? moved : page));
  // The user's order takes precedence over a capture order that has not arrived yet.
  const unsortedBatches = state.unsortedBatches.filter((photoIds) => !photoIds.includes(moved.photoId));
  editTalk({ pages }, { selectedPageId: moved.id, unsortedBatches });
}

export function selectScreen(screenIndex) {
  const state = getState();
  const selected = getSelectedPage(state);
  editTalk({ pages: state.talk.pages.map((page) => (page === selected ? { ...page, screenIndex } : page)) });
}

/** Insert a page for the first screen of the selected photo that has none, or else for a new screen. */
export function addScreen() {
  const state = getState();
  const selected = getSelectedPage(state);
  const { photoId } = selected;
  const hasPage = (index) => state.talk.pages.some((page) => page.photoId === photoId && page.screenIndex === index);
  const screenIndex = [...Array(countScreens(state, photoId) + 1).keys()].find((index) => !hasPage(index));
  const page = { id: crypto.randomUUID(), photoId, screenIndex };
  const pages = state.talk.pages.toSpliced(state.talk.pages.indexOf(selected) + 1, 0, page);
  editTalk({ pages }, { selectedPageId: page.id });
}

function getSelectedScreen() {
  return getScreen(getState(), getSelectedPage(getState()));
}

function setCorners(corners, mergeKey) {
  if (isConvex(corners)) editScreen({ corners }, mergeKey);
  else setState({ drag: null, cornersRejected: true });
}

export function nudgeCorner(cornerIndex, [dx, dy]) {
  const { corners } = getSelectedScreen();
  const [x, y] = corners[cornerIndex];
  setCorners(corners.with(cornerIndex, [x + dx, y + dy]), `nudge-${cornerIndex}`);
}

export function startDrag(pointerId, cornerIndex, [x, y]) {
  const { corners } = getSelectedScreen();
  const offset = [corners[cornerIndex][0] - x, corners[cornerIndex][1] - y];
  const selectedPageId = getSelectedPage(getState()).id;
  setState({ drag: { pointerId, cornerIndex, offset, corners }, selectedPageId, cornersRejected: false });
}

export function moveDrag([x, y]) {
  const { drag } = getState();
  const corners = drag.corners.with(drag.cornerIndex, [x + drag.offset[0], y + drag.offset[1]]);
  setState({ drag: { ...drag, corners } });
}

export function endDrag() {
  const { corners } = getState().drag;
  if (corners === getSelectedScreen().corners) cancelDrag(); // A click only focuses the corner.
  else setCorners(corners);
}

export function cancelDrag() {
  setState({ drag: null });
}

export function resetCorners() {
  editScreen({ corners: null, confirmed: false });
}

export function confirmCorners() {
  editScreen({ confirmed: true });
}

export function rotateScreen() {
  editScreen({ rotation: (getSelectedScreen().rotation + 90) % 360 });
}

/** Clear the selected page's error, which makes its search or render pending again. */
export function retryPage() {
  const { photos, results } = getState();
  const page = getSelectedPage(getState());
  setState({
    photos: { ...photos, [page.photoId]: { ...photos[page.photoId], error: null } },
    results: { ...results, [getScreenKey(page)]: null },
  });
}

export function setOption(name, value) {
  editTalk({ options: { ...getState().talk.options, [name]: value } });
}

export function requestDownload(format) {
  setState({ download: { format, pageId: getSelectedPage(getState()).id } });
}
