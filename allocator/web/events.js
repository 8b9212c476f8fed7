// What happened, and why, newest first.
import {get} from "./api.js";
import {h, patch} from "./dom.js";
import {moment} from "./format.js";
import {badge, card, choices, empty, link, pager, titleBar} from "./parts.js";
import {linkTo} from "./place.js";

const PER_PAGE = 50;

/** @param {ClusterEvent} event */
function subject({job, index, node}) {
    return [
        job && h("a", {href: linkTo("jobs", job, {index: index === null ? "" : index})},
            `Job ${job}`, index !== null && `.${index}`),
        job && node && " on ",
        node && link("nodes", node),
    ];
}

/** @param {ClusterEvent[]} events */
export function eventFeed(events) {
    return h("ol", {class: "feed"}, events.map(event => h("li", {"data-key": event.id},
        badge(event.kind), h("span", {class: "subject"}, subject(event)), h("p", {}, event.message),
        h("time", {}, moment(event.time)))));
}

/** @returns {View} */
export function eventsView() {
    const element = h("div", {class: "stack"});
    return {
        element,
        async load({show, after}) {
            /** @type {{events: ClusterEvent[], next: string | null}} */
            const {events, next} =
                await get("events", {about: show === "all" ? "" : "lending", order: "newest", limit: PER_PAGE, after});
            const none = show === "all" ? "Nothing has happened yet." : "Nothing was promoted, demoted or evicted yet.";
            return () => patch(element, titleBar("Events", choices("show", {"": "Lending", all: "Everything"})),
                card(null, null, events.length ? eventFeed(events) : empty(none), pager(next)));
        },
    };
}
