// Files on their way to the server. A reload ends them, so their names are kept to say so.

import { complain } from "./notices.js";

const unsent = new Map();
const lost = JSON.parse(sessionStorage.uploads ?? "[]");
const remember = () => (sessionStorage.uploads = JSON.stringify([...unsent.values()]));
let isLeaving = false;

remember();
// Leaving fails the request before the page ends.
addEventListener("beforeunload", () => (isLeaving = true));

export function noteUploads(card, files) {
  isLeaving = false;
  for (const file of files) unsent.set(file, { card, name: file.name });
  remember();
}

export function endUpload(file) {
  unsent.delete(file);
  if (!isLeaving) remember();
}

export const uploadsTo = (key) => [...unsent.values()].filter(({ card }) => card === key).map(({ name }) => name);

export function tellOfLostUploads() {
  if (!lost.length) return;
  const names = lost.map(({ card, name }) => `"${name}" to ${card}`).join(", ");
  complain({ message: `The page was left while it was attaching ${names}. Attach again what the card lacks.` });
}
