// Entry point: restores the session, then connects the store to the views and the schedulers.
import { fetchConfig, fetchSnapshot } from "./api.js";
import { bindControls, renderControls } from "./controls.js";
import { bindEditor, renderEditor } from "./editor.js";
import { bindFileInputs } from "./files.js";
import { startScheduler } from "./scheduler.js";
import { getState, setState, subscribe } from "./store.js";
import { bindStrip, renderStrip } from "./strip.js";
import { selectComputeTask, selectSnapshotTask, selectUploadTask } from "./tasks.js";

const DEFAULT_OCR_LANGUAGE = "eng";

const [config, snapshot] = await Promise.all([fetchConfig(), fetchSnapshot()]);

bindControls(config);
bindEditor();
bindStrip();
bindFileInputs();
for (const render of [renderControls, renderStrip, renderEditor]) subscribe(render);
for (const selectTask of [selectUploadTask, selectComputeTask, selectSnapshotTask]) startScheduler(selectTask);

addEventListener("hashchange", () => location.reload());
addEventListener("beforeunload", (event) => {
  const state = getState();
  if (!state.closed && !state.offline && (selectUploadTask(state) || selectSnapshotTask(state))) event.preventDefault();
});

const { talk } = getState();
const ocrLanguage = config.ocr_languages.includes(DEFAULT_OCR_LANGUAGE) ? DEFAULT_OCR_LANGUAGE : "";
setState({ config, talk: { ...talk, options: { ...talk.options, ocrLanguage } }, ...snapshot, savedSnapshot: snapshot });
