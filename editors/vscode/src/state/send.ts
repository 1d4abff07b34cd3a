// Gives the user's input to an agent: as a new thread, a new turn, or steering for the running one.
import type { Agent, Input } from "../protocol";
import { isKind } from "../server/client";
import { isActive } from "../text";
import type { Folder, ModelChoice } from "./folder";

export async function startThread(folder: Folder, choice: ModelChoice): Promise<Agent> {
  const { thread } = await folder.client.call("thread/start", choice);
  const { agent } = await folder.client.call("agent/read", { threadId: thread.id });
  folder.team.put(agent);
  folder.threads.unshift(thread);
  folder.choices.delete("");
  await folder.remember(thread.id);
  return agent;
}

export async function send(
  folder: Folder,
  { threadId, rootId }: Agent,
  input: Input[],
  readOnly = false,
): Promise<void> {
  if (folder.foreign.has(rootId)) await folder.open(rootId);
  const member = folder.team.members.get(threadId);
  if (member && isActive(member.agent)) {
    const text = input.find((part) => part.type === "text")?.text ?? "";
    member.steering.push(text);
    try {
      await folder.client.call("turn/steer", { threadId, input });
      return;
    } catch (error) {
      member.steering = member.steering.filter((other) => other !== text);
      // Otherwise the turn ended meanwhile, and the input starts the next.
      if (!isKind(error, "wrongState")) throw error;
    }
  }
  await folder.client.call("turn/start", { threadId, input, readOnly, ...folder.choices.get(threadId) });
  await folder.listThreads();
}
