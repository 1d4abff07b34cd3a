// Feeds the webview one agent's history: the newest page first, older ones on request, and live items in batches.
import type { Client } from "../server/client";
import type { Member } from "../state/team";
import type { Entry } from "../state/types";
import { batched } from "../ui";
import type { ToChat } from "./messages";

const PAGE = 50;

export class Transcript {
  private cursor?: string | null;
  private isLoading = false;
  private isClosed = false;
  /** Held back while a page loads, so that a stored item never replaces a newer one. */
  private readonly unsent: Map<string, Entry>;
  private readonly flushSoon: () => void;

  constructor(
    readonly member: Member,
    private readonly client: Client,
    private readonly post: (message: ToChat) => void,
    batchMs: () => number,
  ) {
    this.flushSoon = batched(batchMs, () => this.flush());
    this.unsent = new Map(member.live);
  }

  async loadPage(): Promise<void> {
    const { cursor } = this;
    if (this.isLoading || cursor === null) return;
    this.isLoading = true;
    try {
      const page = await this.client.call("thread/read", {
        threadId: this.member.agent.threadId,
        newestFirst: true,
        limit: PAGE,
        cursor,
      });
      if (this.isClosed) return;
      this.cursor = page.nextCursor;
      const entries = page.data.reverse().map((item) => ({ item, isLive: false }));
      this.post({ type: "page", entries, isFirst: cursor === undefined, hasOlder: page.nextCursor !== null });
    } finally {
      this.isLoading = false;
      this.flush();
    }
  }

  put(entry: Entry): void {
    this.unsent.set(entry.item.id, entry);
    this.flushSoon();
  }

  close(): void {
    this.isClosed = true;
  }

  private flush(): void {
    if (this.isLoading || this.isClosed || this.unsent.size === 0) return;
    this.post({ type: "entries", entries: [...this.unsent.values()] });
    this.unsent.clear();
  }
}
