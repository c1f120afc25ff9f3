// The ways in which files arrive: the file dialog, a paste, or a drop anywhere on the page.
import { addFiles, reportError } from "./actions.js";
import { getElement } from "./dom.js";

/** Return the files in a dropped directory and its subdirectories, without hidden ones. */
async function readDirectory(directory) {
  const reader = directory.createReader();
  const files = [];
  for (;;) {
    // readEntries returns at most 100 entries for each call.
    const entries = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!entries.length) return files;
    for (const entry of entries.filter(({ name }) => !name.startsWith("."))) {
      if (entry.isDirectory) files.push(...(await readDirectory(entry)));
      else files.push(await new Promise((resolve, reject) => entry.file(resolve, reject)));
    }
  }
}

async function addDroppedItems(items) {
  // The items are valid only during the event, so all of them are read before the first await.
  const reads = [...items].filter(({ kind }) => kind === "file").map((item) => {
    const entry = item.webkitGetAsEntry();
    return entry?.isDirectory ? readDirectory(entry) : item.getAsFile();
  });
  const files = (await Promise.all(reads)).flat();
  if (!files.length) throw new Error("It holds no files.");
  addFiles(files);
}

export function bindFileInputs() {
  const input = getElement("file-input");
  input.addEventListener("change", () => {
    addFiles(input.files);
    input.value = ""; // Otherwise choosing the same file again fires no event.
  });
  addEventListener("paste", (event) => addFiles(event.clipboardData.files));
  for (const type of ["dragenter", "dragover"]) {
    addEventListener(type, (event) => {
      event.preventDefault();
      document.body.classList.add("drop-target");
    });
  }
  addEventListener("dragleave", () => document.body.classList.remove("drop-target"));
  addEventListener("drop", (event) => {
    event.preventDefault();
    document.body.classList.remove("drop-target");
    addDroppedItems(event.dataTransfer.items).catch((error) => reportError(`Cannot read the drop. ${error.message}`));
  });
}
