// Building and updating the page. Strings only ever become text nodes.

export const find = (selector, within = document) => within.querySelector(selector);

// el("li.item.wide", {title: "…"}, child, "text", …). Empty children are left out.
export function el(name, ...content) {
  const [tag, ...classes] = name.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  if (content[0]?.constructor === Object) Object.assign(node, content.shift());
  node.append(...content.flat().filter((child) => child || child === 0));
  return node;
}

// Changes nothing if the text is the same, so that a screen reader does not repeat it.
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}
