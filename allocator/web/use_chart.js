// Use over time: owners, borrowers, other processes and idle, stacked up to capacity, against what is booked.
import {axis, chartBox, timeAxis} from "./chart.js";
import {colour} from "./dom.js";
import {amount, moment, number, unitFor} from "./format.js";

const SHORTEST_SPAN_S = 120;

export const USE_LEGEND =
    {owners: "Owners", borrowers: "Borrowers", outside: "Outside Sublet", idle: "Idle", dashed: "Booked"};

/** Adds the present, and an empty point wherever the allocator was away, which breaks the lines.
 * @param {UseHistory} history @param {Status} status @returns {{time: number, point?: Point}[]} */
function timeline(history, status) {
    const points = [...history.points, {
        time: history.now, capacity: status.capacity, booked: status.guaranteed.allocated,
        owners: status.guaranteed.used, borrowers: status.opportunistic.used, outside: status.outside_used,
    }];
    return points.flatMap((point, i) => i > 0 && point.time - points[i - 1].time > 3 * history.step_s
        ? [{time: point.time - history.step_s}, {time: point.time, point}] : [{time: point.time, point}]);
}

/** @param {Measured} kind @param {string} label */
export function useChart(kind, label) {
    const box = chartBox("line", label);

    /** @param {UseHistory} history @param {Status} status @param {number} span */
    function draw(history, status, span) {
        const moments = timeline(history, status);
        const capacity = Math.max(...moments.map(({point}) => point ? point.capacity[kind] : 0));
        const unit = unitFor(kind, capacity);
        /** @param {(point: Point) => number} read */
        const series = read => moments.map(({time, point}) => ({x: time, y: point ? read(point) / unit.size : NaN}));
        /** @param {keyof typeof USE_LEGEND} tone @param {(point: Point) => number} read */
        const area = (tone, read) => ({label: USE_LEGEND[tone], data: series(read), stack: "use", borderWidth: 0,
            backgroundColor: colour(tone), fill: tone === "owners" ? "origin" : "-1"});
        const datasets = [
            {label: "Booked", data: series(p => p.booked[kind]), stack: "booked", borderColor: colour("text"),
                borderWidth: 1.5, borderDash: [4, 3], clip: 2},
            area("owners", p => p.owners[kind]),
            area("borrowers", p => p.borrowers[kind]),
            area("outside", p => p.outside[kind]),
            area("idle", p => Math.max(0, p.capacity[kind] - p.owners[kind] - p.borrowers[kind] - p.outside[kind])),
        ];
        const from = Math.max(history.now - span, Math.min(moments[0].time, history.now - SHORTEST_SPAN_S));
        const title = kind === "cpus" ? "CPUs" : `Memory, ${unit.name}`;
        box.draw({datasets}, {
            callbacks: {
                title: (/** @type {ChartItem[]} */ [item]) => moment(item.parsed.x),
                label: (/** @type {ChartItem} */ item) =>
                    `${item.dataset.label}: ${amount(kind, item.parsed.y * unit.size)}`,
            },
        }, {
            interaction: {mode: "index", intersect: false},
            elements: {point: {radius: 0, hoverRadius: 0}},
            scales: {
                x: timeAxis(from, history.now, false),
                y: {...axis({maxTicksLimit: 6, callback: number}, true), stacked: true, min: 0, bounds: "data",
                    suggestedMax: capacity / unit.size || 1, title: {display: true, text: title, color: colour("muted")}},
            },
        });
    }

    return {...box, draw};
}
