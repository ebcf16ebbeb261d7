// Makes elements, and reads what a page holds. Data reaches the page only through text nodes and attributes.

const byId = (id) => document.getElementById(id);

/** `el("p.note", {title: "x"}, "text", child)`. Keys that start with `on` are listeners. */
function el(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (value != null) element.setAttribute(key, value);
  }
  element.append(...rest.flat().filter((child) => child != null && child !== false));
  return element;
}

/** The text that the page holds as gzip in base64. */
function unpacked(text) {
  const packed = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
}
