// Where the reader is. The fragment holds all of it, as in #/jobs?q=render, so every view has a link.
import {queryText} from "./api.js";

/** @returns {Place} */
export function currentPlace() {
    const [, view, name, query] = /^#?\/?([^/?]*)\/?([^?]*)\??(.*)/.exec(location.hash) || [];
    return {view, name, query: Object.fromEntries(new URLSearchParams(query))};
}

/** @param {string} view @param {string} name @param {Query} query */
export function linkTo(view, name = "", query = {}) {
    return `#/${view}${name ? `/${name}` : ""}${queryText(query)}`;
}

/** @param {Query} changes @returns {string} A link to this place, with other settings. */
export function linkWith(changes) {
    const {view, name, query} = currentPlace();
    return linkTo(view, name, {...query, ...changes});
}
