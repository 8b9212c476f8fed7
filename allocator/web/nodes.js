// The views of all nodes, and of one.
import {get} from "./api.js";
import {h, patch} from "./dom.js";
import {amount, duration, number, plural, resources, words} from "./format.js";
import {loadNodes, nodeMap, nodeMeter, SHADES} from "./node_map.js";
import {badge, card, choices, labelled, link, note, searchBox, table, titleBar} from "./parts.js";
import {loadCard} from "./summary.js";

const TILES_MAX = 64;
const ROWS_MAX = 25;
const FORECASTS_FOR_A_RATE = 100;
const WORST_FIRST = ["owners_waiting", "lost", "silent", "draining", "pressure"];

/** @param {MapNode[]} nodes */
function troubleCard(nodes) {
    const worst = WORST_FIRST.flatMap(condition => nodes.filter(node => node.condition === condition));
    return worst.length > 0 && card("In trouble",
        note(worst.length > ROWS_MAX ? `The worst ${ROWS_MAX} of ${number(worst.length)}` : ""),
        table(worst.slice(0, ROWS_MAX), node => node.name, [
            ["Node", "prose", node => link("nodes", node.name)],
            ["Condition", "", node => badge(node.condition)],
            ["CPU", "gauge", node => nodeMeter(node, "cpu")],
            ["Memory", "gauge wide-only", node => nodeMeter(node, "memory")],
        ]));
}

/** @returns {View} */
export function nodesView() {
    const search = searchBox("Find a node");
    const filter = h("div");
    const heading = h("div", {class: "bar"});
    const troubles = h("div");
    const map = nodeMap(TILES_MAX, 420);
    const shadeLabels = Object.fromEntries(Array.from(SHADES, ([name, shade]) => [name, shade.label]));
    return {
        element: h("div", {class: "stack"}, titleBar("Nodes", search.input, filter),
            card(null, null, heading, map.element), troubles),
        async load(query) {
            const all = await loadNodes();
            const text = (query.q || "").toLowerCase();
            const nodes = all.filter(node =>
                node.name.toLowerCase().includes(text) && (query.show !== "trouble" || node.condition !== "ready"));
            const many = nodes.length > TILES_MAX;
            return () => {
                search.follow();
                patch(filter, choices("show", {"": "All", trouble: "In trouble"}));
                patch(heading,
                    h("h2", {}, nodes.length < all.length && `${number(nodes.length)} of `, plural(all.length, "node")),
                    many && choices("shade", shadeLabels));
                map.draw(nodes, query.shade, all.length === 0 ? undefined
                    : text ? "No node matches." : "No node is in trouble.");
                patch(troubles, many && troubleCard(nodes));
            };
        },
        close: map.close,
    };
}

/** A miss is judged at once and a hit only after its hour, so the first forecasts give a count and no rate.
 * @param {ClusterNode} node @param {"cpus" | "memory"} kind */
function missRate(node, kind) {
    const [share, judged] = [node.miss_rate[kind], node.forecasts[kind]];
    return share === null ? "Not known yet"
        : judged < FORECASTS_FOR_A_RATE ? `${Math.round(share * judged)} of ${judged} so far` : `${number(100 * share)}%`;
}

/** @param {ClusterNode} node */
function nodeFacts(node) {
    const waiting = node.waiting_owners;
    return labelled("facts", {
        Capacity: resources(node.capacity),
        Owners: number(node.guaranteed.containers),
        "Owners short of CPU": waiting.containers ?
            h("b", {class: "bad"}, `${number(waiting.containers)}, by ${amount("cpus", waiting.cpus)}`) : "None",
        Borrowers: number(node.opportunistic.containers),
        "Owners’ predicted peak": resources(node.predicted_peak),
        "Could lend now": node.pressure ? "Nothing: under pressure" : resources(node.lendable),
        "Held for waiting jobs": resources(node.held),
        "Used outside Sublet": resources(node.outside_used),
        "Miss rate, CPU": missRate(node, "cpus"),
        "Miss rate, memory": missRate(node, "memory"),
        Lending: words(node.lend),
        Isolation: node.isolation,
        Labels: node.labels.join(", ") || "–",
        "Last heard": `${duration(node.silent_seconds)} ago`,
        Version: node.version,
    });
}

/** @param {string} name @returns {View} */
export function nodeView(name) {
    const element = h("div", {class: "stack"});
    return {
        element,
        async load() {
            /** @type {ClusterNode} */
            const node = await get(`nodes/${name}`);
            return () => patch(element,
                titleBar(`Node ${name}`, badge(node.connected || node.state === "lost" ? node.state : "silent")),
                node.drain && card("Why it drains", null, h("div", {class: "reason"},
                    h("p", {}, node.drain.reason || "no reason was given"))),
                h("div", {class: "halves"}, loadCard("CPU", "cpus", node), loadCard("Memory", "memory_mib", node)),
                card(null, null, nodeFacts(node)));
        },
    };
}
