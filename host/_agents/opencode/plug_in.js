// Written by `offcut setup`. Offers Offcut each result of the shell or an MCP server, and each call that may hold one
// of its markers. If anything fails, opencode goes on as it would without it.
import { execFile } from "node:child_process"
import { homedir } from "node:os"

const READERS = ["read", "grep", "glob", "list", "task", "todowrite"]

const ask = (event, cwd) =>
  new Promise((resolve) => {
    const hook = execFile("/bin/sh", [`${homedir()}/@HOOK@`], { cwd, timeout: 60000, maxBuffer: Infinity }, (_, reply) => {
      try {
        resolve(JSON.parse(reply))
      } catch {
        resolve({})
      }
    })
    hook.stdin.on("error", () => {})
    hook.stdin.end(JSON.stringify(event))
  }).catch(() => ({}))

export const Offcut = async ({ directory }) => {
  let settings = {}
  const errors = new Map()
  const offer = (event) => ask({ ...event, limits: settings.tool_output }, directory)
  const isFromAServer = (tool) =>
    tool === "read_mcp_resource" ||
    Object.keys(settings.mcp ?? {}).some((server) => tool.startsWith(`${server.replace(/[^\w-]/g, "_")}_`))
  return {
    config: async (loaded) => {
      settings = loaded
    },
    "tool.execute.before": async ({ tool }, { args }) => {
      if (READERS.includes(tool) || !JSON.stringify(args ?? {}).includes("masked:")) return
      const { reason } = await ask({ hook_event_name: "BeforeTool", tool_input: args, cwd: directory }, directory)
      if (reason) throw new Error(reason)
    },
    "tool.execute.after": async ({ tool, args }, result) => {
      if (Array.isArray(result?.content)) {
        Object.assign(result, await offer({ tool, args, content: result.content }))
      } else if (result && (tool === "bash" || tool === "read_mcp_resource")) {
        Object.assign(result, await offer({ tool, args, output: result.output, metadata: result.metadata }))
      }
    },
    // A server's error passes by the hook above. It can only be changed on its way to the model, each time anew.
    "experimental.chat.messages.transform": async (_, { messages }) => {
      for (const { id, tool, state } of messages.flatMap((message) => message.parts)) {
        if (state?.status !== "error" || !isFromAServer(tool)) continue
        if (!errors.has(id)) errors.set(id, await offer({ tool, args: state.input, error: state.error }))
        Object.assign(state, errors.get(id))
      }
    },
  }
}
