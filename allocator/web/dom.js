// Making and updating elements. A string only ever becomes a text node, so users' text stays text.

/** @param {Child} child @returns {Node[]} */
function nodesOf(child) {
    if (Array.isArray(child))
        return child.flatMap(nodesOf);
    if (child === false || child === null || child === undefined)
        return [];
    return [child instanceof Node ? child : document.createTextNode(String(child))];
}

/** The content policy forbids a style attribute, but not the style object.
 * @param {HTMLElement} element @param {string} name @param {string} value */
function setAttribute(element, name, value) {
    if (name === "style")
        element.style.cssText = value;
    else
        element.setAttribute(name, value);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number | false | undefined>} attributes False or undefined leaves one out.
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
    const element = document.createElement(tag);
    for (const [name, value] of Object.entries(attributes))
        if (value !== false && value !== undefined)
            setAttribute(element, name, String(value));
    element.append(...nodesOf(children));
    return element;
}

/** @param {Node} old @param {Node} fresh */
function update(old, fresh) {
    if (old instanceof HTMLElement && fresh instanceof HTMLElement) {
        for (const name of old.getAttributeNames())
            if (!fresh.hasAttribute(name))
                old.removeAttribute(name);
        for (const {name, value} of Array.from(fresh.attributes))
            if (old.getAttribute(name) !== value)
                setAttribute(old, name, value);
        patch(old, Array.from(fresh.childNodes));
    } else if (old.nodeValue !== fresh.nodeValue) {
        old.nodeValue = fresh.nodeValue;
    }
}

/** @param {Node[]} nodes @returns {Map<string, Node>} By `data-key`, or else by place. */
function byIdentity(nodes) {
    return new Map(nodes.map((node, place) =>
        [`${node.nodeName} ${node instanceof HTMLElement && node.dataset.key || `#${place}`}`, node]));
}

/** Changes only what differs, so that focus, selection and scrolling outlast a refresh. It copies no listeners.
 * @param {Element} parent @param {Child[]} children */
export function patch(parent, ...children) {
    const wanted = byIdentity(nodesOf(children));
    const present = byIdentity(Array.from(parent.childNodes));
    for (const [identity, node] of present)
        if (!wanted.has(identity))
            parent.removeChild(node);
    let next = parent.firstChild;
    for (const [identity, fresh] of wanted) {
        const old = present.get(identity);
        if (old)
            update(old, fresh);
        if (next && old === next)
            next = next.nextSibling;
        else
            parent.insertBefore(old || fresh, next);
    }
}

/** @param {string} selector Of an element of index.html. */
export function find(selector) {
    return /** @type {HTMLElement} */ (document.querySelector(selector));
}

/** @param {string} name @returns {string} That colour of page.css, in the present scheme. */
export function colour(name) {
    return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}
