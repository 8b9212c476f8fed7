// What the charts share: Chart.js in the page's colours, over an axis of local time.
import {colour, h} from "./dom.js";
import {clock, day} from "./format.js";

const MINUTE = 60;
const DAY = 86400;
const TICK_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720].map(minutes => minutes * MINUTE)
    .concat([1, 2, 7, 14, 28, 56, 112].map(days => days * DAY));
const PIXELS_PER_TICK = 80;

/** @param {number} from @param {number} to @param {number} most @returns {number[]} Round local times. */
function tickTimes(from, to, most) {
    const step = TICK_STEPS.find(size => (to - from) / size <= most) || to - from;
    /** @param {number} time */
    const offsetAt = time => new Date(time * 1000).getTimezoneOffset() * MINUTE;
    const times = [];
    for (let local = Math.ceil((from - offsetAt(from)) / step) * step; local + offsetAt(local) <= to; local += step)
        times.push(local + offsetAt(local + offsetAt(local)));
    return times;
}

/** @param {object} ticks @param {boolean} lined */
export function axis(ticks, lined) {
    return {
        grid: {display: lined, color: colour("line"), drawBorder: false, drawTicks: false},
        ticks: {color: colour("muted"), padding: 6, maxRotation: 0, ...ticks},
    };
}

/** @param {number} from @param {number} to @param {boolean} lined */
export function timeAxis(from, to, lined) {
    return {
        ...axis({callback: (/** @type {number} */ time) => clock(time) === "00:00" ? day(time) : clock(time)}, lined),
        type: "linear",
        min: from,
        max: to,
        /** @param {{ticks: object[], chart: {width: number}}} scale */
        afterBuildTicks(scale) {
            scale.ticks = tickTimes(from, to, scale.chart.width / PIXELS_PER_TICK).map(value => ({value}));
        },
    };
}

/** @param {"line" | "bar"} type @param {string} label What it shows, for those who cannot see it. */
export function chartBox(type, label) {
    const canvas = h("canvas", {role: "img", "aria-label": label});
    /** @type {Chart | null} */
    let chart = null;
    return {
        element: h("div", {class: "chart"}, canvas),
        /** @param {object} data @param {object} tooltip @param {object} options */
        draw(data, tooltip, options) {
            Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
            const all = {
                animation: false, maintainAspectRatio: false, ...options,
                plugins: {legend: {display: false}, tooltip: {boxPadding: 4, ...tooltip}},
            };
            if (chart)
                Object.assign(chart, {data, options: all}).update();
            else
                chart = new Chart(canvas, {type, data, options: all});
        },
        close() {
            if (chart)
                chart.destroy();
        },
    };
}
