// One cell for each node, on a canvas, so that 10,000 of them cost one element. Pointer and arrow keys pick one.
import {colour, h, patch} from "./dom.js";
import {words} from "./format.js";
import {linkTo} from "./place.js";

const PITCH_MIN = 4;
const PITCH_MAX = 28;
const TROUBLE_SIDE_MIN = 7; // A smaller cell is lost among thousands.
/** @type {Record<string, string>} */
const CONDITION_COLOURS =
    {draining: "warn-fill", pressure: "warn-fill", owners_waiting: "bad", silent: "text", lost: "text"};

/** @param {MapNode} node */
function describe(node) {
    return `${node.name}: ${words(node.condition).toLowerCase()}. ` +
        `CPU ${node.cpu_booked}% booked, ${node.cpu_owners + node.cpu_borrowers}% used. ` +
        `Memory ${node.memory_booked}% booked, ${node.memory_owners + node.memory_borrowers}% used.`;
}

/** @param {HTMLCanvasElement} canvas @param {MapNode[]} nodes @param {Shade} shade @param {number} height
 * @returns {{pitch: number, columns: number}} The pitch is in the canvas's own pixels. */
function paint(canvas, nodes, shade, height) {
    const width = Math.max(canvas.clientWidth, PITCH_MAX);
    const fitting = Math.sqrt(width * height / nodes.length);
    const pitch = Math.floor(Math.max(PITCH_MIN, Math.min(PITCH_MAX, fitting)) * devicePixelRatio);
    const side = pitch - Math.max(1, Math.floor(pitch / 8));
    canvas.width = width * devicePixelRatio;
    const columns = Math.floor(canvas.width / pitch);
    canvas.height = Math.ceil(nodes.length / columns) * pitch;

    const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    /** @param {string} tone @param {(node: MapNode) => number} strength */
    const layer = (tone, strength, size = side) => {
        const overlap = Math.floor((size - side) / 2);
        pen.fillStyle = colour(tone);
        nodes.forEach((node, i) => {
            const alpha = Math.min(1, strength(node));
            if (alpha > 0) {
                pen.globalAlpha = alpha;
                pen.fillRect(i % columns * pitch - overlap, Math.floor(i / columns) * pitch - overlap, size, size);
            }
        });
    };
    layer("idle", () => 1);
    layer(shade.tone, node => shade.of(node) / 100);
    for (const [condition, tone] of Object.entries(CONDITION_COLOURS))
        layer(tone, node => Number(node.condition === condition), Math.max(side, TROUBLE_SIDE_MIN * devicePixelRatio));
    return {pitch, columns};
}

/** @param {number} height What it aims for, in pixels. */
export function nodeGrid(height) {
    const canvas = h("canvas", {class: "map", tabindex: 0, role: "application",
        "aria-label": "Map of nodes. The arrow keys pick a node, and Enter opens it."});
    const cursor = h("div", {class: "cursor", hidden: ""});
    const readout = h("p", {class: "note readout", "aria-live": "polite"});
    const element = h("div", {class: "map-box"}, canvas, cursor, readout);
    /** @type {MapNode[]} */
    let nodes = [];
    let layout = {pitch: 1, columns: 1};
    let picked = -1;
    let repaint = () => {};

    /** @param {number} index */
    function pick(index) {
        picked = nodes[index] ? index : -1;
        patch(readout, picked < 0 ? "Each cell is a node, in order of name. Point at one, or use the arrow keys."
            : describe(nodes[picked]));
        const size = layout.pitch / devicePixelRatio;
        cursor.hidden = picked < 0;
        cursor.style.cssText = `width: ${size}px; height: ${size}px; left: ${picked % layout.columns * size}px; ` +
            `top: ${Math.floor(picked / layout.columns) * size}px`;
    }

    /** @param {MouseEvent} event */
    function point(event) {
        const [column, row] = [event.offsetX, event.offsetY].map(at => Math.floor(at * devicePixelRatio / layout.pitch));
        pick(column < layout.columns ? row * layout.columns + column : -1);
    }

    const open = () => picked >= 0 && location.assign(linkTo("nodes", nodes[picked].name));
    canvas.addEventListener("mousemove", point);
    canvas.addEventListener("mouseleave", () => pick(-1));
    canvas.addEventListener("click", event => {
        point(event);
        open();
    });
    canvas.addEventListener("keydown", event => {
        const step = {ArrowLeft: -1, ArrowRight: 1, ArrowUp: -layout.columns, ArrowDown: layout.columns}[event.key];
        if (step) {
            event.preventDefault();
            pick(picked < 0 ? 0 : nodes[picked + step] ? picked + step : picked);
        } else if (event.key === "Enter") {
            open();
        }
    });
    const onResize = () => repaint();
    addEventListener("resize", onResize);

    return {
        element,
        /** @param {MapNode[]} fresh @param {Shade} shade */
        draw(fresh, shade) {
            nodes = fresh;
            repaint = () => {
                layout = paint(canvas, nodes, shade, height);
                pick(picked);
            };
            repaint();
        },
        close: () => removeEventListener("resize", onResize),
    };
}
