// Runs the tasks of tasks.js.
import { getState, setState, subscribe } from "./store.js";

/** Keep `selectTask(state)` running: one task at a time, aborted as soon as the state selects another key. */
export function startScheduler(selectTask) {
  let running = null;

  function schedule() {
    const state = getState();
    const task = state.offline || state.closed ? null : selectTask(state);
    if (task?.key === running?.key) return;
    running?.controller.abort();
    running = task && { key: task.key, controller: new AbortController() };
    if (task) runTask(task, running);
  }

  async function runTask(task, handle) {
    const { signal } = handle.controller;
    try {
      await task.run(signal);
    } catch (error) {
      if (signal.aborted) return;
      if (error.offline) setState({ offline: true });
      else task.fail(error.message);
    }
    if (running === handle) running = null;
    schedule();
  }

  // A microtask, so that a task never changes the state while the listeners of another change are running.
  subscribe(() => queueMicrotask(schedule));
}
