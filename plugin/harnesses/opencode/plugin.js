// Written by `skillcull install`, and removed by `skillcull uninstall`.
import { spawn } from "node:child_process"

const [PROGRAM, ...ARGUMENTS] = __COMMAND__

// Resolves to what the hook printed, and never rejects: a hook must not break the agent.
function runHook(payload) {
  return new Promise((resolve) => {
    const hook = spawn(PROGRAM, ARGUMENTS, { stdio: ["pipe", "pipe", "ignore"], timeout: 5000 })
    let printed = ""
    hook.stdout.on("data", (chunk) => (printed += chunk))
    hook.on("error", () => resolve(""))
    hook.on("close", () => resolve(printed))
    hook.stdin.on("error", () => {})
    hook.stdin.end(JSON.stringify(payload))
  })
}

export const Skillcull = async ({ directory }) => {
  // A subagent has a session of its own, but its reads belong to its parent's episode.
  const parents = new Map()
  const topSession = (id) => (parents.has(id) ? topSession(parents.get(id)) : id)
  const slates = new Map()
  let stopping = Promise.resolve()

  const send = (name, session, fields) =>
    runHook({ hook_event_name: name, session_id: topSession(session), cwd: directory, ...fields })
  const sendTool = (name, call, args) =>
    send(name, call.sessionID, { tool_name: call.tool, tool_input: args, tool_use_id: call.callID })

  return {
    "chat.message": async ({ sessionID }, { message, parts }) => {
      if (parents.has(sessionID)) return
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic)
      const reply = await send("chat.message", sessionID, {
        prompt_id: message.id,
        prompt: typed.map((part) => part.text).join("\n"),
        model: message.model?.modelID,
      })
      try {
        slates.set(sessionID, JSON.parse(reply).hookSpecificOutput.additionalContext)
      } catch {
        slates.delete(sessionID)
      }
    },
    "experimental.chat.system.transform": async ({ sessionID }, { system }) => {
      if (slates.has(sessionID)) system.push(slates.get(sessionID))
    },
    "tool.execute.before": async (call, { args }) => {
      if (call.tool.startsWith("skillcull_")) await sendTool("tool.execute.before", call, args)
    },
    "tool.execute.after": async (call) => {
      if (call.tool === "skill") await sendTool("tool.execute.after", call, call.args)
    },
    event: async ({ event: { type, properties } }) => {
      if (type === "session.created" && properties.info.parentID)
        parents.set(properties.info.id, properties.info.parentID)
      if (type === "session.idle" && !parents.has(properties.sessionID))
        stopping = send(type, properties.sessionID)
    },
    dispose: () => stopping,
  }
}
