// The page's only state. Actions replace it, and the views and the scheduler are functions of it.
// A server reply writes `photos` or `results`, never a user's edit, so a late reply cannot revert one.

const INITIAL_STATE = {
  // The user's decisions. This is the unit of undo.
  talk: {
    pages: [], // { id, photoId, screenIndex }, in PDF order
    edits: {}, // screen key -> { corners, rotation, confirmed }
    options: { restore: true, tone: false, aspect: "", ocrLanguage: "" },
  },
  history: [], // { talk, selectedPageId, mergeKey } before each edit, oldest first
  selectedPageId: null,
  drag: null, // { pointerId, cornerIndex, offset, corners } until the pointer is released
  cornersRejected: false, // whether the last move was reverted because the outline was not convex
  download: null, // { format, pageId } from the click until the file is saved
  closed: false, // whether the user has deleted the session

  // The server's replies.
  config: null,
  photos: {}, // photo id -> { name, file (until uploaded), size, detections, rejected, error }
  unsortedBatches: [], // the photo ids of each drop whose capture order is not known yet
  results: {}, // screen key -> { requestKey, id, size, complete, error }
  progress: null, // { taskKey, fraction } of the running task
  errors: [],
  savedSnapshot: null, // the part of the state that the server holds for a reload
  offline: false,
};

let state = INITIAL_STATE;
const listeners = [];

export function getState() {
  return state;
}

export function setState(changes) {
  state = { ...state, ...changes };
  for (const listener of listeners) listener(state);
}

export function subscribe(listener) {
  listeners.push(listener);
}
