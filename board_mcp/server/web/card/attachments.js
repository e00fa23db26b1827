// A card's files and links. A raster image is shown. Any other file is only ever saved, so what it holds cannot run.

import { h, icon } from "../kit/dom.js";
import { number } from "../kit/format.js";
import { ask, confirmFirst, field } from "../kit/forms.js";
import { outsideLink } from "../kit/markdown.js";
import { complain } from "../kit/notices.js";
import { explain } from "../kit/problems.js";
import { byId, call, given, redraw, state, write } from "../kit/state.js";
import { endUpload, noteUploads, uploadsTo } from "../kit/uploads.js";
import { button, iconButton, when } from "../kit/widgets.js";
import { mayEdit } from "./editing.js";

const LARGEST = 5_000_000;
// The server tells a type by the content. SVG is not among these, since it can hold a script.
const RASTER = /^image\/(png|jpeg|gif)$/;

async function addressOf(card, id, type) {
  const { text = "", base64 } = await call("get_attachment", { card, attachment: byId(id) });
  const content = base64 ? Uint8Array.from(atob(base64), (sign) => sign.charCodeAt(0)) : text;
  return URL.createObjectURL(new Blob([content], { type }));
}

async function download(card, { id, name }) {
  const href = await addressOf(card, id, "application/octet-stream");
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** The addresses of the open card's images, by their ids. */
let pictures = { card: null, addresses: new Map() };

function picture(key, { id, name, mediaType }) {
  const card = `${state.board.id} ${key}`;
  if (pictures.card !== card) {
    for (const address of pictures.addresses.values()) URL.revokeObjectURL(address);
    pictures = { card, addresses: new Map() };
  }
  const { addresses } = pictures;
  if (!addresses.has(id)) {
    addresses.set(id, "");
    // Without its picture, the file is still listed.
    addressOf(key, id, mediaType).then(
      (address) => (addresses.set(id, address), redraw()),
      () => {},
    );
  }
  return addresses.get(id) && h("img.picture", { src: addresses.get(id), alt: name });
}

async function upload(card, file) {
  if (file.size > LARGEST) throw new Error("It is over 5 MB. Attach a link to it instead.");
  const reader = new FileReader();
  await new Promise((onload, onerror) => Object.assign(reader, { onload, onerror }).readAsDataURL(file));
  await write("add_attachment", { card, name: file.name, content: reader.result.split(",").pop() });
}

/** Each file for itself, so that one refusal does not stop the others. */
export async function attachFiles(card, files) {
  const causes = [];
  noteUploads(card, files);
  redraw();
  for (const file of files) {
    await upload(card, file).catch((error) => causes.push(`"${file.name}" was not attached. ${explain(error)}`));
    endUpload(file);
    redraw();
  }
  if (causes.length) complain({ message: causes.join(" ") });
}

function addLink(card) {
  const fields = [field("Address", "url", { type: "url", required: true }), field("Name (optional)", "name")];
  return ask(`Attach a link to ${card}`, fields, "Attach", (values) =>
    write("add_attachment", { card, ...given(values) }),
  );
}

export function attachments(whole) {
  const { key: card } = whole;
  const remove = ({ id, name }) =>
    confirmFirst(`Delete ${name}?`, "This cannot be undone.", "Delete", () =>
      write("delete_attachment", { card, attachment: byId(id) }),
    );
  const line = (one) =>
    h(
      "li",
      { "data-key": one.id },
      h(
        ".row",
        icon("file"),
        h("bdi.grow", one.url ? outsideLink(one.url, one.name) : button(one.name, () => download(card, one), "link")),
        !one.url && h("span.muted.whole", `${number(one.size / 1000)} KB`),
        when(one.at),
        mayEdit(whole) && iconButton("close", `Delete ${one.name}`, () => remove(one)),
      ),
      RASTER.test(one.mediaType) && picture(card, one),
    );
  function onchange({ target }) {
    attachFiles(card, [...target.files]);
    target.value = "";
  }
  return [
    h("ul", whole.attachments.map(line)),
    uploadsTo(card).length > 0 && h("p.muted", { role: "status" }, `Sending ${uploadsTo(card).join(", ")}…`),
    mayEdit(whole) &&
      h(
        ".row.wrap",
        h("label.button", h("input.unseen", { type: "file", multiple: true, onchange }), "Attach a file"),
        button("Attach a link", () => addLink(card)),
        h("small.muted", "or paste an image"),
      ),
  ];
}
