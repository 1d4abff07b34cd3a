// Providers' keys. They rest in SecretStorage, and reach the server only through its environment.
import type { SecretStorage } from "vscode";

export class Keys {
  constructor(private readonly secrets: SecretStorage) {}

  /** By environment variable. */
  async all(): Promise<Record<string, string>> {
    return JSON.parse((await this.secrets.get("keys")) ?? "{}") as Record<string, string>;
  }

  async store(variable: string, key: string): Promise<void> {
    await this.secrets.store("keys", JSON.stringify({ ...(await this.all()), [variable]: key }));
  }

  async forget(): Promise<void> {
    await this.secrets.delete("keys");
  }
}
