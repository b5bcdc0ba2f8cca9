// Requests of which only the newest matters.

/**
 * Makes a function that runs tasks, and tells each through its signal when a later one has begun.
 * The failure of an outdated task is dropped.
 * @param {(error: unknown) => void} fail
 */
export function latestOnly(fail) {
  let controller = new AbortController();
  /** @param {(signal: AbortSignal) => Promise<unknown>} task */
  return async (task) => {
    controller.abort();
    const { signal } = (controller = new AbortController());
    await task(signal).catch((error) => signal.aborted || fail(error));
  };
}

/**
 * Makes a function that runs `task`, or has it run once more if it is running. So a fast gesture
 * never queues up requests, however slow the link.
 * @param {() => Promise<void>} task
 */
export function oneAtATime(task) {
  let [isRunning, isWanted] = [false, false];
  return async () => {
    isWanted = true;
    if (isRunning) return;
    isRunning = true;
    try {
      while (isWanted) {
        isWanted = false;
        await task();
      }
    } finally {
      isRunning = false;
    }
  };
}
