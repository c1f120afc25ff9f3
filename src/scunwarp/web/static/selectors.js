// Values derived from the state. Nothing here is stored.

/** Return the pages in PDF order, without those whose file the server rejected. */
export function getPages(state) {
  return state.talk.pages.filter((page) => !state.photos[page.photoId].rejected);
}

export function getSelectedPage(state) {
  const pages = getPages(state);
  return pages.find((page) => page.id === state.selectedPageId) ?? pages[0];
}

export function getScreenKey({ photoId, screenIndex }) {
  return `${photoId}/${screenIndex}`;
}

/** Return the page's screen with the user's edits applied, or null until the search has finished. */
export function getScreen(state, page) {
  const detections = page && state.photos[page.photoId].detections;
  if (!detections) return null;
  const detection = detections[page.screenIndex] ?? detections[0]; // A screen that the user added has no detection.
  const { corners = null, rotation = 0, confirmed = false } = state.talk.edits[getScreenKey(page)] ?? {};
  const added = page.screenIndex >= detections.length;
  return {
    corners: corners ?? detection.corners,
    rotation,
    added,
    edited: corners !== null,
    uncertain: (detection.uncertain || added) && !corners && !confirmed,
  };
}

/** Return the number of screens in a photo: those detected and those that the user added. */
export function countScreens(state, photoId) {
  const indices = state.talk.pages.filter((page) => page.photoId === photoId).map((page) => page.screenIndex);
  let count = Math.max(state.photos[photoId].detections?.length ?? 0, ...indices.map((index) => index + 1));
  while (getScreenKey({ photoId, screenIndex: count }) in state.talk.edits) count += 1;
  return count;
}

/** Return every input of the page's render, in the form of the server's `RenderRequest`. */
export function getRenderRequest(state, page) {
  const { corners, edited, rotation } = getScreen(state, page);
  const { restore, tone, aspect } = state.talk.options;
  const [width, height] = aspect.split(":");
  return {
    photo_id: page.photoId,
    screen_index: page.screenIndex,
    corners: edited ? corners : null,
    rotation,
    restore,
    tone,
    aspect: aspect ? width / height : null,
  };
}

/** Return the page's result if it was rendered from the current state, else null. */
export function getResult(state, page) {
  const result = state.results[getScreenKey(page)];
  return result?.requestKey && result.requestKey === JSON.stringify(getRenderRequest(state, page)) ? result : null;
}

export function getPageError(state, page) {
  return state.photos[page.photoId].error ?? getResult(state, page)?.error;
}

export function isFinished(state, page) {
  return Boolean(getPageError(state, page) || getResult(state, page)?.complete);
}

export function getUncertainPages(state) {
  return getPages(state).filter((page) => getScreen(state, page)?.uncertain);
}

/** Return the pages of the requested download. */
export function getDownloadPages(state) {
  if (!state.download) return [];
  return getPages(state).filter((page) => state.download.format === "pdf" || page.id === state.download.pageId);
}

export function getDownloadName(state) {
  const [{ photoId, screenIndex }] = getDownloadPages(state);
  const MAX_STEM_LENGTH = 50;
  const stem = [...state.photos[photoId].name.replace(/\.[^.]*$/, "")].slice(0, MAX_STEM_LENGTH).join("");
  if (state.download.format === "pdf") return `${stem}-slides.pdf`;
  return screenIndex === 0 ? `${stem}-screen.png` : `${stem}-screen-${screenIndex + 1}.png`;
}

/** Return whether four corners form a clockwise convex quadrilateral with no nearly straight angle. */
export function isConvex(corners) {
  const MIN_SINE = 0.02;
  return corners.every(([x, y], index) => {
    const [nextX, nextY] = corners[(index + 1) % 4];
    const [previousX, previousY] = corners[(index + 3) % 4];
    const cross = (nextX - x) * (previousY - y) - (nextY - y) * (previousX - x);
    return cross > MIN_SINE * Math.hypot(nextX - x, nextY - y) * Math.hypot(previousX - x, previousY - y);
  });
}
