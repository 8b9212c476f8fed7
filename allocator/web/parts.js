// The parts that views are made of. parts.css styles them.
import {h} from "./dom.js";
import {words} from "./format.js";
import {currentPlace, linkTo, linkWith} from "./place.js";

const TYPING_PAUSE_MS = 200;

/** @type {Record<string, string>} */
const TONES = {
    running: "owners", owner: "owners", promoted: "owners", booked: "owners", ready: "owners",
    borrower: "borrowers",
    pending: "warn", cancelling: "warn", demoted: "warn", requeued: "warn", stopped: "warn", pressure: "warn",
    on_hold: "warn", draining: "warn", node_drained: "warn",
    failed: "bad", evicted: "bad", out_of_memory: "bad", lost: "bad", silent: "bad", node_lost: "bad",
    time_limit: "bad", launch_failed: "bad", at_risk: "bad", owners_waiting: "bad",
};

/** @param {string} code A state, or a kind of event. */
export function badge(code) {
    return h("span", {class: `badge is-${TONES[code] || "plain"}`}, words(code));
}

/** @param {Child} title @param {Child[]} beside */
export function titleBar(title, ...beside) {
    return h("div", {class: "bar"}, h("h1", {}, title), beside);
}

/** @param {Child} title @param {Child} beside @param {Child[]} content */
export function card(title, beside, ...content) {
    return h("section", {class: "card"}, title ? h("div", {class: "bar"}, h("h2", {}, title), beside) : null, content);
}

/** @param {Child[]} text */
export function empty(...text) {
    return h("p", {class: "empty"}, text);
}

/** @param {Child[]} text */
export function note(...text) {
    return h("p", {class: "note"}, text);
}

/** @param {"figures" | "facts"} look @param {Record<string, Child>} values By label. */
export function labelled(look, values) {
    return h("dl", {class: look}, Object.entries(values).map(([label, value]) =>
        value !== null && value !== false && h("div", {}, h("dt", {}, label), h("dd", {}, value))));
}

/** @param {string} view @param {string} name @param {Child} text */
export function link(view, name, text = name) {
    return h("a", {href: linkTo(view, name)}, text);
}

/** @param {number} total @param {Record<string, number>} parts By colour, in order. `booked` lies behind the rest. */
export function meter(total, parts) {
    return h("div", {class: "meter", "aria-hidden": "true"}, Object.entries(parts).map(([tone, part]) =>
        h("i", {class: tone, style: `width: ${total > 0 ? Math.min(100, 100 * part / total).toFixed(1) : 0}%`})));
}

/** @param {Record<string, string>} labels By colour. */
export function legend(labels) {
    return h("div", {class: "legend"},
        Object.entries(labels).map(([tone, label]) => h("span", {}, h("i", {class: tone}), label)));
}

/** Links that set one query parameter.
 * @param {string} parameter @param {Record<string, string>} labels By value, with "" for the default. */
export function choices(parameter, labels) {
    const chosen = currentPlace().query[parameter] || "";
    return h("div", {class: "choices", role: "group", "aria-label": words(parameter)},
        Object.entries(labels).map(([value, label]) => h("a",
            {href: linkWith({[parameter]: value, after: ""}), "aria-current": value === chosen && "true"}, label)));
}

/** @param {string | null} next @param {string} first @param {string} further The two links' labels. */
export function pager(next, first = "Newest", further = "Older") {
    const paged = Boolean(currentPlace().query.after);
    return (paged || next !== null) && h("div", {class: "bar"}, h("span"),
        paged && h("a", {href: linkWith({after: ""})}, `← ${first}`),
        next !== null && h("a", {href: linkWith({after: next}), "data-key": "next"}, `${further} →`));
}

/** Sets the query parameter `q`. Call `follow` at each refresh.
 * @param {string} label */
export function searchBox(label) {
    const input = h("input", {type: "search", placeholder: label, "aria-label": label, maxlength: 255});
    let timer = 0;
    input.addEventListener("input", () => {
        clearTimeout(timer);
        timer = setTimeout(() => {
            timer = 0;
            if (input.isConnected)
                location.replace(linkWith({q: input.value.trim(), after: ""}));
        }, TYPING_PAUSE_MS);
    });
    const follow = () => {
        const text = currentPlace().query.q || "";
        if (!timer && text !== input.value.trim())
            input.value = text;
    };
    return {input, follow};
}

/**
 * @template Row
 * @param {Row[]} rows
 * @param {(row: Row) => string | number} keyOf
 * @param {[string, string, (row: Row) => Child][]} columns Each with its heading, its classes and its cell.
 */
export function table(rows, keyOf, columns) {
    return h("div", {class: "scroll"}, h("table", {},
        h("thead", {}, h("tr", {}, columns.map(([heading, look]) => h("th", {class: look, scope: "col"}, heading)))),
        h("tbody", {}, rows.map(row => h("tr", {"data-key": keyOf(row)},
            columns.map(([, look, cell]) => h("td", {class: look}, cell(row))))))));
}
