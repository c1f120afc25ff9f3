// DOM updates that do nothing when the value is unchanged, so that images do not reload and live regions stay quiet.

export function getElement(id) {
  return document.getElementById(id);
}

/** Set attributes. `true` sets an empty attribute, and `false`, `null` or `undefined` removes it. */
export function setAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "boolean" || value == null) element.toggleAttribute(name, Boolean(value));
    else if (element.getAttribute(name) !== String(value)) element.setAttribute(name, value);
  }
}

/** Set an element's text. File names and messages enter the page only through this function. */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** Add or remove children until `parent` has `count`, and return them. */
export function resizeChildren(parent, count, createChild) {
  while (parent.childElementCount > count) parent.lastElementChild.remove();
  for (let index = parent.childElementCount; index < count; index += 1) parent.append(createChild(index));
  return [...parent.children];
}

/** Set an image's URL. The old image is cleared first, since a browser shows it until the new one has loaded. */
export function setImageUrl(image, url, attribute = "src") {
  if (image.getAttribute(attribute) === url) return;
  image.removeAttribute(attribute);
  if (url) image.setAttribute(attribute, url);
}
