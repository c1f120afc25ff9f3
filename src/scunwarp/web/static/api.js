// Requests to the server (scunwarp/web/app.py).

// The session id is the only value that the browser keeps. It is in the address, so a reload restores the talk.
if (!/^#[0-9a-f-]{36}$/.test(location.hash)) history.replaceState(null, "", `#${crypto.randomUUID()}`);
const SESSION_URL = `api/sessions/${location.hash.slice(1)}`;

/** The server refused a request, or did not answer it if `offline` is set. */
export class ServerError extends Error {
  constructor(message, offline = false) {
    super(message);
    this.offline = offline;
  }
}

function throwOfflineError(error) {
  throw new ServerError(error.message, true);
}

async function send(method, url, { json, body = JSON.stringify(json), signal } = {}) {
  const headers = json === undefined ? {} : { "Content-Type": "application/json" };
  const response = await fetch(url, { method, headers, body, signal }).catch(throwOfflineError);
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  throw new ServerError(typeof detail === "string" ? detail : `The server answered with status ${response.status}.`);
}

async function fetchJson(method, url, options) {
  return (await send(method, url, options)).json().catch(throwOfflineError);
}

/** Run a job, pass each of its status lines to `onStatus`, and return its result. `signal` cancels the job. */
async function runJob(url, json, signal, onStatus) {
  const response = await send("POST", url, { json, signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let remainder = ""; ;) {
    const { value, done } = await reader.read().catch(throwOfflineError);
    if (done) throw new ServerError("The connection closed before the job finished.", true);
    signal.throwIfAborted();
    const lines = (remainder + value).split("\n");
    remainder = lines.pop();
    for (const status of lines.map((line) => JSON.parse(line))) {
      if ("error" in status) throw new ServerError(status.error);
      if ("result" in status) return status.result;
      onStatus(status);
    }
  }
}

export function getFileUrl(id, name) {
  return `${SESSION_URL}/files/${id}/${name}`;
}

export function fetchConfig() {
  return fetchJson("GET", "api/config");
}

export function fetchSnapshot() {
  return fetchJson("GET", `${SESSION_URL}/snapshot`);
}

export function saveSnapshot(json) {
  return send("PUT", `${SESSION_URL}/snapshot`, { json });
}

export function deleteSession() {
  return send("DELETE", SESSION_URL);
}

export async function uploadPhoto(photoId, file, signal) {
  // Read first, so that an unreadable file is not mistaken for a lost connection.
  const body = await file.arrayBuffer();
  return fetchJson("PUT", `${SESSION_URL}/photos/${photoId}`, { body, signal });
}

export function sortPhotos(namesById, signal) {
  return fetchJson("POST", `${SESSION_URL}/sort`, { json: namesById, signal });
}

export function detectScreens(photoId, signal, onStatus) {
  return runJob(`${SESSION_URL}/detect`, { photo_id: photoId }, signal, onStatus);
}

export function renderPage(request, signal, onStatus) {
  return runJob(`${SESSION_URL}/render`, request, signal, onStatus);
}

/** Return the PNG or PDF of `request` as a Blob. */
export async function exportFile(request, signal, onStatus) {
  const { id, name } = await runJob(`${SESSION_URL}/export`, request, signal, onStatus);
  return (await send("GET", getFileUrl(id, name), { signal })).blob().catch(throwOfflineError);
}
