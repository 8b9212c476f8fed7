// The map of nodes: named tiles while they are few, and a grid of cells when they are many.
import {get} from "./api.js";
import {h, patch} from "./dom.js";
import {nodeGrid} from "./node_grid.js";
import {badge, empty, legend, meter} from "./parts.js";
import {linkTo} from "./place.js";

/** What a cell's shade can stand for, by the value of the query parameter `shade`.
 * @type {Map<string, Shade>} */
export const SHADES = new Map([
    ["", {label: "CPU used", tone: "owners", of: node => node.cpu_owners + node.cpu_borrowers}],
    ["memory", {label: "Memory used", tone: "owners", of: node => node.memory_owners + node.memory_borrowers}],
    ["booked", {label: "Booked", tone: "owners", of: node => Math.max(node.cpu_booked, node.memory_booked)}],
    ["borrowed", {label: "Borrowed", tone: "borrowers", of: node => Math.max(node.cpu_borrowers, node.memory_borrowers)}],
]);

/** @returns {Promise<MapNode[]>} */
export async function loadNodes() {
    /** @type {{columns: string[], nodes: unknown[][]}} */
    const {columns, nodes} = await get("node-map");
    return nodes.map(row => {
        const node = /** @type {any} */ ({});
        columns.forEach((column, i) => node[column] = row[i]);
        return node;
    });
}

/** @param {MapNode} node @param {"cpu" | "memory"} kind */
export function nodeMeter(node, kind) {
    return meter(100,
        {booked: node[`${kind}_booked`], owners: node[`${kind}_owners`], borrowers: node[`${kind}_borrowers`]});
}

/** @param {MapNode} node */
function tile(node) {
    return h("a", {class: "tile", href: linkTo("nodes", node.name), "data-key": node.name},
        h("b", {}, node.name), badge(node.condition),
        h("span", {class: "note"}, "CPU"), nodeMeter(node, "cpu"),
        h("span", {class: "note"}, "Mem"), nodeMeter(node, "memory"));
}

/** @param {number} tilesMax @param {number} height What the grid aims for, in pixels. */
export function nodeMap(tilesMax, height) {
    const tiles = h("div");
    const key = h("div");
    const grid = nodeGrid(height);
    return {
        element: h("div", {class: "map-box"}, tiles, grid.element, key),
        /** @param {MapNode[]} nodes @param {string} shadeName @param {Child} ifNone */
        draw(nodes, shadeName, ifNone = ["No node has joined yet. Start ", h("code", {}, "sublet-agent"), " on one."]) {
            const shade = /** @type {Shade} */ (SHADES.get(shadeName) || SHADES.get(""));
            const many = nodes.length > tilesMax;
            tiles.hidden = many;
            grid.element.hidden = !many;
            grid.draw(many ? nodes : [], shade);
            patch(tiles, !many && (nodes.length ? h("div", {class: "tiles"}, nodes.map(tile)) : empty(ifNone)));
            patch(key, nodes.length > 0 && legend(many ? {
                [shade.tone === "owners" ? "ramp" : "ramp-lent"]: `${shade.label}`,
                warn: "Draining, pressure", bad: "Owners waiting", text: "Silent, lost",
            } : {owners: "Owners", borrowers: "Borrowers", booked: "Booked"}));
        },
        close: grid.close,
    };
}
