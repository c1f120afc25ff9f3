// The server work that a state requires. A task is { key, label, run(signal), fail(message) }.
// Its key holds all of its inputs, so a task whose key is no longer selected is obsolete, and the scheduler aborts it.
import { reportError } from "./actions.js";
import * as api from "./api.js";
import {
  getDownloadName, getDownloadPages, getPageError, getPages, getRenderRequest, getScreenKey, getSelectedPage,
  isFinished,
} from "./selectors.js";
import { getState, setState } from "./store.js";

const EDIT_DEBOUNCE_MS = 200;
const OBJECT_URL_LIFETIME_MS = 60_000;

function updatePhoto(photoId, changes) {
  const { photos } = getState();
  setState({ photos: { ...photos, [photoId]: { ...photos[photoId], ...changes } } });
}

function setProgress(taskKey, fraction) {
  setState({ progress: { taskKey, fraction } });
}

/** Return the next upload, or else the next request for a drop's capture order. */
export function selectUploadTask(state) {
  const page = getPages(state).find(({ photoId }) => state.photos[photoId].file);
  if (page) return createUploadTask(page.photoId, state.photos[page.photoId]);
  return state.unsortedBatches.length ? createSortTask(state, state.unsortedBatches[0]) : null;
}

/** Return the most urgent computation: a download, then the selected page, then the searches, then the renders. */
export function selectComputeTask(state) {
  const isPending = (page) => page && !state.photos[page.photoId].file && !isFinished(state, page);
  const needsDetection = (page) => !state.photos[page.photoId].detections;
  const downloadPages = getDownloadPages(state);
  const isSorted = state.download?.format !== "pdf" || !state.unsortedBatches.length;
  if (state.download && isSorted && downloadPages.every((page) => isFinished(state, page))) {
    return createExportTask(state, downloadPages);
  }
  const pages = getPages(state);
  const urgentPages = [...(state.download?.format === "png" ? downloadPages : []), getSelectedPage(state)];
  const page = [...urgentPages, ...pages.filter(needsDetection), ...pages].find(isPending);
  if (!page) return null;
  const position = `page ${pages.indexOf(page) + 1} of ${pages.length}`;
  return needsDetection(page) ? createDetectTask(page, position) : createRenderTask(state, page, position);
}

/** Return the task that copies the talk to the server for a reload, unless the server's copy is current. */
export function selectSnapshotTask(state) {
  const { talk, photos, selectedPageId, savedSnapshot } = state;
  const snapshot = { talk, photos, selectedPageId };
  if (!talk.pages.length && !savedSnapshot) return null;
  if (Object.entries(snapshot).every(([name, value]) => savedSnapshot?.[name] === value)) return null;
  return {
    key: "snapshot", // Constant, so that a save is never aborted and two saves cannot arrive out of order.
    async run() {
      // A reload loses the files that are not uploaded yet.
      const entries = Object.entries(photos).map(([id, photo]) => [id, photo.file ? { rejected: true } : photo]);
      await api.saveSnapshot({ ...snapshot, photos: Object.fromEntries(entries) });
      setState({ savedSnapshot: snapshot });
    },
    fail(message) {
      setState({ savedSnapshot: snapshot });
      reportError(`A reload would lose your edits: ${message}`);
    },
  };
}

function createUploadTask(photoId, { name, file }) {
  return {
    key: `upload ${photoId}`,
    label: `Reading ${name}`,
    async run(signal) {
      const { size } = await api.uploadPhoto(photoId, file, signal);
      updatePhoto(photoId, { file: null, size });
    },
    fail(message) {
      updatePhoto(photoId, { file: null, rejected: true });
      reportError(`${name}: ${message}`);
    },
  };
}

function createSortTask({ photos }, batch) {
  const getRemainingBatches = () => getState().unsortedBatches.filter((other) => other !== batch);
  return {
    key: `sort ${batch[0]}`,
    label: "Sorting the photos",
    async run(signal) {
      const namesById = Object.fromEntries(batch.filter((id) => photos[id].size).map((id) => [id, photos[id].name]));
      const ranks = new Map((await api.sortPhotos(namesById, signal)).map((photoId, rank) => [photoId, rank]));
      const sortTalk = (talk) => {
        const isInBatch = (page) => ranks.has(page.photoId);
        const sorted = talk.pages.filter(isInBatch).sort((a, b) => ranks.get(a.photoId) - ranks.get(b.photoId));
        return { ...talk, pages: talk.pages.map((page) => (isInBatch(page) ? sorted.shift() : page)) };
      };
      const { talk, history } = getState();
      setState({
        talk: sortTalk(talk),
        history: history.map((step) => ({ ...step, talk: sortTalk(step.talk) })),
        unsortedBatches: getRemainingBatches(),
      });
    },
    fail(message) {
      setState({ unsortedBatches: getRemainingBatches() });
      reportError(`The photos are ordered by name: ${message}`);
    },
  };
}

function createDetectTask({ photoId }, position) {
  return {
    key: `detect ${photoId}`,
    label: `Finding the screen, ${position}`,
    async run(signal) {
      updatePhoto(photoId, { detections: await api.detectScreens(photoId, signal, () => {}) });
    },
    fail: (error) => updatePhoto(photoId, { error }),
  };
}

function createRenderTask(state, page, position) {
  const request = getRenderRequest(state, page);
  const requestKey = JSON.stringify(request);
  const screenKey = getScreenKey(page);
  const key = `render ${requestKey}`;
  const setResult = (result) => setState({ results: { ...getState().results, [screenKey]: result } });
  return {
    key,
    label: `Rendering ${position}`,
    async run(signal) {
      if (screenKey in state.results) await new Promise((resolve) => setTimeout(resolve, EDIT_DEBOUNCE_MS));
      signal.throwIfAborted();
      setResult(null); // The server keeps one result for each screen, and is about to replace it.
      const result = await api.renderPage(request, signal, ({ fraction, preview }) => {
        if (preview && !getState().results[screenKey]) setResult({ ...preview, requestKey });
        setProgress(key, fraction);
      });
      setResult({ ...result, requestKey, complete: true });
    },
    fail: (error) => setResult({ requestKey, error }),
  };
}

function createExportTask(state, pages) {
  const { format } = state.download;
  const failedPage = pages.find((page) => getPageError(state, page));
  const request = {
    format,
    pages: failedPage ? [] : pages.map((page) => getRenderRequest(state, page)),
    ocr_language: state.talk.options.ocrLanguage || null,
  };
  const key = `export ${JSON.stringify(request)}`;
  return {
    key,
    label: `Writing the ${format.toUpperCase()}`,
    async run(signal) {
      if (failedPage) throw new Error(`Page ${getPages(state).indexOf(failedPage) + 1} failed. Correct or remove it.`);
      if (!pages.length) throw new Error("Its pages were removed.");
      const blob = await api.exportFile(request, signal, ({ fraction }) => setProgress(key, fraction));
      const link = document.createElement("a");
      link.href = URL.createObjectURL(blob);
      link.download = getDownloadName(state);
      link.click();
      setTimeout(() => URL.revokeObjectURL(link.href), OBJECT_URL_LIFETIME_MS);
      setState({ download: null });
    },
    fail(message) {
      setState({ download: null });
      reportError(`The ${format.toUpperCase()} was not saved. ${message}`);
    },
  };
}
