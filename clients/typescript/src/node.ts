// What only Node has.

import { createHash, randomUUID } from "node:crypto";
import { mkdir, readdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Store } from "./saved.js";

/** A file for each request. Its first line is its name, which may be no valid file name. */
export function folderStore(folder: string): Store {
  const pathOf = (name: string) =>
    join(folder, `${createHash("sha256").update(name).digest("hex")}.saved`);
  const made = () => mkdir(folder, { recursive: true, mode: 0o700 });

  return {
    async names() {
      await made();
      const files = (await readdir(folder)).filter((file) => file.endsWith(".saved"));
      const found = await Promise.all(files.map((file) => read(join(folder, file))));
      return found.flatMap((each) => (each ? [each.name] : []));
    },
    get: async (name) => (await read(pathOf(name)))?.text ?? null,
    async set(name, text) {
      await made();
      const draft = join(folder, `${randomUUID()}.draft`);
      await writeFile(draft, `${name}\n${text}`, { flush: true });
      await rename(draft, pathOf(name));
    },
    remove: (name) => rm(pathOf(name), { force: true }),
  };
}

async function read(path: string): Promise<{ name: string; text: string } | undefined> {
  try {
    const [name = "", ...lines] = (await readFile(path, "utf8")).split("\n");
    return { name, text: lines.join("\n") };
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ENOENT") return undefined;
    throw error;
  }
}
