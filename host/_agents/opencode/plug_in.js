// Written by `offcut setup`. Offers Offcut each shell call's result, and each call that may hold one of its markers.
// If anything fails, opencode goes on as it would without it.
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

export const Offcut = async ({ directory }) => ({
  "tool.execute.before": async ({ tool }, { args }) => {
    if (READERS.includes(tool) || !JSON.stringify(args ?? {}).includes("masked:")) return
    const { reason } = await ask({ hook_event_name: "BeforeTool", tool_input: args, cwd: directory }, directory)
    if (reason) throw new Error(reason)
  },
  "tool.execute.after": async ({ tool, args }, result) => {
    if (tool !== "bash") return
    const { output } = await ask({ tool, args, output: result.output, metadata: result.metadata }, directory)
    if (output) result.output = output
  },
})
