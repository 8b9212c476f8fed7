// The first screen: the summary, use over time, the nodes, and what lending did last.
import {get} from "./api.js";
import {h, patch} from "./dom.js";
import {eventFeed} from "./events.js";
import {plural} from "./format.js";
import {loadNodes, nodeMap} from "./node_map.js";
import {card, choices, empty, legend, link} from "./parts.js";
import {linkTo} from "./place.js";
import {gainCard, loadCard, ownersCard} from "./summary.js";
import {USE_LEGEND, useChart} from "./use_chart.js";

const SPAN_LABELS = {"": "Hour", day: "Day", week: "Week", month: "Month", year: "Year"};
const SPAN_DAYS = new Map([["day", 1], ["week", 7], ["month", 30], ["year", 365]]);
const LATEST_EVENTS = 5;

/** @param {Status} status */
function headline({node_counts: counts, silent_nodes: silent, pending}) {
    const troubles = Object.entries({draining: counts.draining, silent, lost: counts.lost})
        .filter(([, count]) => count > 0).map(([state, count]) => `${count} ${state}`).join(", ");
    return [
        h("h1", {}, "Overview"),
        link("nodes", "", plural(counts.ready + counts.draining + counts.lost, "node")),
        troubles !== "" && h("a", {class: "warn", href: linkTo("nodes", "", {show: "trouble"})}, troubles),
        h("a", {href: linkTo("jobs", "", {state: "pending"})}, `${plural(pending.containers, "container")} waiting`),
    ];
}

/** @returns {View} */
export function overview() {
    const top = h("div", {class: "bar"});
    const summary = h("div", {class: "quarters"});
    const spans = h("div");
    const feed = h("div");
    const charts = [useChart("cpus", "CPU use over time"), useChart("memory_mib", "Memory use over time")];
    const plots = h("div", {class: "halves"}, charts.map(chart => chart.element));
    const noPlots = empty("The charts begin when a node joins.");
    const map = nodeMap(12, 130);
    return {
        element: h("div", {class: "stack"}, top, summary,
            card("Use over time", [legend(USE_LEGEND), spans], plots, noPlots),
            h("div", {class: "halves"},
                card("Nodes", link("nodes", "", "All nodes"), map.element),
                card("Promotions, demotions and evictions", link("events", "", "All events"), feed))),
        async load(query) {
            const span = (SPAN_DAYS.get(query.span) || 0) * 86400 || 3600;
            /** @type {[Status, UseHistory, MapNode[], {events: ClusterEvent[]}]} */
            const [status, history, nodes, {events}] = await Promise.all([get("status"), get("history", {span}),
                loadNodes(), get("events", {about: "lending", order: "newest", limit: LATEST_EVENTS})]);
            return () => {
                patch(top, headline(status));
                patch(summary, loadCard("CPU", "cpus", status), loadCard("Memory", "memory_mib", status),
                    gainCard(status), ownersCard(status, history.now));
                patch(spans, choices("span", SPAN_LABELS));
                noPlots.hidden = [status, ...history.points].some(point => point.capacity.cpus > 0);
                plots.hidden = !noPlots.hidden;
                charts.forEach(chart => chart.draw(history, status, span));
                map.draw(nodes, "");
                patch(feed, events.length ? eventFeed(events) : empty("None so far. They appear here as they happen."));
            };
        },
        close: () => [...charts, map].forEach(part => part.close()),
    };
}
