// The reservations, as a timeline and as a list.
import {get} from "./api.js";
import {axis, chartBox, timeAxis} from "./chart.js";
import {colour, h, patch} from "./dom.js";
import {duration, moment, resources} from "./format.js";
import {badge, card, choices, empty, legend, link, pager, table, titleBar} from "./parts.js";

/** @typedef {ReturnType<typeof chartBox>} ChartBox */

const PER_PAGE = 30;
const BARS_PER_ROW_MAX = 500;
const ROW_PIXELS = 28;
const LABEL_LENGTH_MAX = 18;
const SPAN_DAYS = new Map([["week", 7], ["month", 30]]);

/** @param {Reservation} reservation */
function labelOf({id, name}) {
    const label = `${id} ${name || ""}`;
    return label.length > LABEL_LENGTH_MAX ? `${label.slice(0, LABEL_LENGTH_MAX - 1)}…` : label;
}

/** Its steps between two times, with their repetitions.
 * @param {Reservation} reservation @param {number} from @param {number} to */
function barsOf(reservation, from, to) {
    const period = reservation.period_s;
    const skipped = period ? Math.max(0, Math.ceil((from - reservation.end) / period)) : 0;
    const count = period ? Math.max(0, Math.ceil((to - reservation.start) / period) - skipped) : 1;
    const shifts = Array.from({length: Math.min(count, BARS_PER_ROW_MAX)}, (_, i) => (skipped + i) * period);
    return shifts.flatMap(shift => reservation.plan
        .filter(step => step.end + shift > from && step.start + shift < to)
        .map(step => ({
            x: [Math.max(from, step.start + shift), step.end + shift], y: labelOf(reservation),
            tone: reservation.at_risk ? "bad" : "owners",
            text: `${resources(step.resources)}, ${moment(step.start + shift)} to ${moment(step.end + shift)}`,
        }))).slice(0, BARS_PER_ROW_MAX);
}

/** @param {ChartBox} box @param {Reservation[]} reservations @param {number} span */
function drawTimeline(box, reservations, span) {
    const now = Date.now() / 1000;
    const data = reservations.flatMap(reservation => barsOf(reservation, now, now + span));
    box.element.style.height = `${reservations.length * ROW_PIXELS + 32}px`;
    box.draw({
        labels: reservations.map(labelOf),
        datasets: [{data, backgroundColor: data.map(bar => colour(bar.tone)), barThickness: 14, minBarLength: 2,
            borderRadius: 2, borderSkipped: false}],
    }, {
        displayColors: false,
        callbacks: {label: (/** @type {ChartItem} */ item) => data[item.dataIndex].text},
    }, {indexAxis: "y", scales: {x: timeAxis(now, now + span, true), y: axis({autoSkip: false}, false)}});
}

/** @param {Reservation[]} reservations */
function list(reservations) {
    return table(reservations, ({id}) => id, [
        ["Reservation", "prose", ({id, name}) => [h("span", {class: "id"}, id), " ", name]],
        ["State", "", ({state, at_risk: atRisk}) => badge(atRisk ? "at_risk" : state)],
        ["User", "wide-only", ({user}) => user],
        ["Queue", "wide-only", ({queue}) => link("queues", queue)],
        ["Starts", "", ({start}) => moment(start)],
        ["Lasts", "wide-only", ({start, end, period_s: period}) =>
            [duration(end - start), period > 0 && `, every ${duration(period)}`]],
        ["Peak", "wide-only", ({peak}) => resources(peak)],
        ["In use", "wide-only", ({allocated}) => resources(allocated)],
    ]);
}

/** @returns {View} */
export function reservationsView() {
    const spans = h("div");
    const box = chartBox("bar", "Timeline of the reservations that are listed below");
    const timeline = card("From now on", [legend({owners: "Booked", bad: "At risk"}), spans], box.element);
    const rows = h("div", {class: "card"});
    return {
        element: h("div", {class: "stack"}, titleBar("Reservations"), timeline, rows),
        async load(query) {
            /** @type {{reservations: Reservation[], next: string | null}} */
            const {reservations, next} = await get("reservations", {limit: PER_PAGE, after: query.after});
            return () => {
                timeline.hidden = reservations.length === 0;
                patch(spans, choices("span", {"": "Day", week: "Week", month: "Month"}));
                drawTimeline(box, reservations, (SPAN_DAYS.get(query.span) || 1) * 86400);
                patch(rows, reservations.length ? list(reservations) :
                    empty("Nothing is booked ahead. Book with ", h("code", {}, "sublet reserve"), "."),
                pager(next, "First", "More"));
            };
        },
        close: box.close,
    };
}
