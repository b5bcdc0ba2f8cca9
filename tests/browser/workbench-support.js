// Runs `rtl serve`, and opens its pages.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { binary, visit } from "./support.js";

/** Serves traces on a free port, until `stop` is called. */
export async function serve(...args) {
  const server = spawn(binary, ["serve", ...args, "--port", "0"], { stdio: ["ignore", "pipe", "ignore"] });
  const exited = once(server, "exit");
  const stop = () => server.kill() && exited;
  for await (const url of createInterface({ input: server.stdout })) return { url, stop };
  throw new Error(`rtl serve ended with status ${await exited}`);
}

/** As `visit`, for `path` under a server's `url`, which the page may ask for more. */
export function visitServed(url, path, use, options) {
  const allowOwnRequests = async (page, problems) => {
    await use(page, problems);
    problems.splice(0, Infinity, ...problems.filter((problem) => !problem.startsWith(`request: ${url}`)));
  };
  return visit(url + path, allowOwnRequests, options);
}
