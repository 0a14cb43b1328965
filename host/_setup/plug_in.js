// Written by `offcut setup`. Offers Offcut each shell call's result. If anything fails, opencode keeps its own.
import { execFile } from "node:child_process"
import { homedir } from "node:os"

const ask = (event, cwd) =>
  new Promise((resolve) => {
    const hook = execFile("/bin/sh", [`${homedir()}/@HOOK@`], { cwd, timeout: 60000 }, (_, reply) => resolve(reply))
    hook.stdin.on("error", () => {})
    hook.stdin.end(JSON.stringify(event))
  })

export const Offcut = async ({ directory }) => ({
  "tool.execute.after": async ({ tool, args }, result) => {
    if (tool !== "bash") return
    try {
      const reply = await ask({ tool, args, output: result.output, metadata: result.metadata }, directory)
      result.output = JSON.parse(reply).output
    } catch {}
  },
})
