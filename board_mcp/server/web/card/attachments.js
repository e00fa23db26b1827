// A card's files and links. A file is only ever saved, never shown, so what it holds cannot run.

import { h, icon } from "../kit/dom.js";
import { number } from "../kit/format.js";
import { outsideLink } from "../kit/markdown.js";
import { call, canWrite, given, write } from "../kit/state.js";
import { ask, button, field, iconButton, toast, when } from "../kit/widgets.js";

const LARGEST = 5_000_000;

async function download(card, { id, name }) {
  const { text = "", base64 } = await call("get_attachment", { card, attachment: `${id}` });
  const content = base64 ? Uint8Array.from(atob(base64), (sign) => sign.charCodeAt(0)) : text;
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

async function upload(card, input) {
  const chosen = [...input.files];
  input.value = "";
  for (const file of chosen) {
    if (file.size > LARGEST) return toast(`${file.name} is over 5 MB. Attach a link to it instead.`, { bad: true });
    const reader = new FileReader();
    await new Promise((onload, onerror) => Object.assign(reader, { onload, onerror }).readAsDataURL(file));
    await write("add_attachment", { card, name: file.name, content: reader.result.split(",").pop() });
  }
}

function addLink(card) {
  const fields = [field("Address", "url", { type: "url", required: true }), field("Name (optional)", "name")];
  return ask("Attach a link", fields, "Attach", (values) => write("add_attachment", { card, ...given(values) }));
}

export function attachments(card, listed) {
  const remove = ({ id, name }) =>
    ask(`Delete ${name}?`, h("p.muted", "This cannot be undone."), "Delete", () =>
      write("delete_attachment", { card, attachment: `${id}` }),
    );
  const line = (one) =>
    h(
      "li.row",
      icon("file"),
      h("bdi.grow", one.url ? outsideLink(one.url, one.name) : button(one.name, () => download(card, one), "link")),
      !one.url && h("span.muted", `${number(one.size / 1000)} KB`),
      when(one.at),
      canWrite() && iconButton("close", `Delete ${one.name}`, () => remove(one)),
    );
  const picker = h("input.unseen", { type: "file", multiple: true, onchange: (event) => upload(card, event.target) });
  return [
    h("ul", listed.map(line)),
    canWrite() &&
      h(
        ".row",
        h("label.button", picker, "Attach a file"),
        button("Attach a link", () => addLink(card)),
      ),
  ];
}
