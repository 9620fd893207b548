// An OpenCode plugin that adds what `opencode run --format json` lacks.
import { realpathSync, writeSync } from "node:fs";
import { resolve } from "node:path";

// OpenCode obeys any Retry-After header, even of hours, and prints nothing meanwhile.
const MAX_RETRY_DELAY_MS = 60_000;
const MAX_RETRY_COUNT = 3;
const SUBSCRIPTION_LIMIT = /usage.?limit|insufficient_quota/i;

const printEvent = (event) => writeSync(1, `${JSON.stringify(event)}\n`);

function resolveLinks(path) {
  try {
    return realpathSync(path);
  } catch {
    return path;
  }
}

export const SkillcullRun = async ({ directory }, { loginPaths = [] } = {}) => {
  const subagentSessions = new Set();
  const privatePaths = ["/proc", ...loginPaths.map(resolveLinks)];

  // A retry event has only the message, and the reset time is in the response.
  let rateLimit = {};
  const originalFetch = globalThis.fetch;
  globalThis.fetch = Object.assign(async (...args) => {
    const response = await originalFetch(...args);
    rateLimit = {};
    if (response.status === 429) {
      rateLimit = {
        statusCode: 429,
        responseHeaders: { "retry-after": response.headers.get("retry-after") ?? "" },
        responseBody: await response.clone().text(),
      };
    }
    return response;
  }, originalFetch);

  function limitRetries({ attempt, next, message }) {
    const isTransient = !SUBSCRIPTION_LIMIT.test(rateLimit.responseBody ?? message);
    if (isTransient && attempt <= MAX_RETRY_COUNT && next - Date.now() <= MAX_RETRY_DELAY_MS) return;
    printEvent({ type: "error", error: { name: "APIError", data: { message, ...rateLimit } } });
    process.exit(1);
  }

  return {
    async event({ event: { type, properties } }) {
      if (type === "session.status" && properties.status.type === "retry") {
        limitRetries(properties.status);
      } else if (type === "session.created" && properties.info.parentID) {
        subagentSessions.add(properties.info.id);
      } else if (type === "message.part.updated" && subagentSessions.has(properties.part.sessionID)) {
        // Otherwise a subagent's skill reads and tokens go unreported.
        const { part } = properties;
        if (part.type === "step-finish" || part.state?.time?.end) printEvent({ type: "subagent", part });
      }
    },
    // The file tools run in the client's process, and its permissions do not resolve symlinks.
    async "tool.execute.before"(_call, { args }) {
      const patchPaths = `${args?.patchText ?? ""}`.matchAll(/^\*\*\* (?:\w+ File|Move to):(.*)$/gm);
      for (const path of [args?.filePath, args?.path, ...Array.from(patchPaths, (match) => match[1].trim())]) {
        if (typeof path !== "string") continue;
        const target = resolveLinks(resolve(directory, path));
        // A search of a parent directory would also reach the login.
        const overlaps = (other) => `${target}/`.startsWith(`${other}/`) || other.startsWith(`${target}/`);
        if (loginPaths.length && (target === "/" || privatePaths.some(overlaps))) {
          throw new Error(`Permission denied: ${path}`);
        }
      }
    },
  };
};
