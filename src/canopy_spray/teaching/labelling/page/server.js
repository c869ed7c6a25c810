// Requests to `canopy-spray label`, which may be stopped and started again under this page.

const RETRY_MS = 1000;
const STOPPED =
  "canopy-spray label has stopped. Start it again with this tab open, and nothing is lost.";

export class Server {
  // `onWaiting` gets a message while the command is away, and "" once it is back.
  constructor(onWaiting) {
    this.onWaiting = onWaiting;
  }

  // Every request can be repeated safely, so it waits for the command for as long as it takes.
  async send(path, content) {
    const options = content && {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify(content),
    };
    for (let hasWaited = false; ; hasWaited = true) {
      const response = await fetch(path, options).catch(() => null);
      const reply = await response?.json().catch(() => null);
      if (reply) {
        if (hasWaited) this.onWaiting("");
        if (!response.ok) throw new Error(reply.problem);
        return reply;
      }
      this.onWaiting(STOPPED);
      await new Promise((resume) => setTimeout(resume, RETRY_MS));
    }
  }
}
