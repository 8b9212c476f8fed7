// Numbers, amounts and times as people read them.

const whole = new Intl.NumberFormat("en", {maximumFractionDigits: 0});
const rounded = new Intl.NumberFormat("en", {maximumSignificantDigits: 3});
const compact = new Intl.NumberFormat("en", {maximumSignificantDigits: 3, notation: "compact"});
const clockFormat = new Intl.DateTimeFormat("en-GB", {hour: "2-digit", minute: "2-digit"});
const dayFormat = new Intl.DateTimeFormat("en-GB", {day: "numeric", month: "short"});

/** @param {number} value */
export function number(value) {
    return value >= 100 ? whole.format(value) : rounded.format(Math.round(value * 100) / 100);
}

/** @param {number} value @returns {string} In five characters at most, for large type. */
export function brief(value) {
    return value >= 9999.5 ? compact.format(value) : number(value);
}

/** @param {number} count @param {string} noun */
export function plural(count, noun) {
    return `${number(count)} ${noun}${number(count) === "1" ? "" : "s"}`;
}

/** @param {number} part @param {number} total */
export function percent(part, total) {
    return `${whole.format(total > 0 ? 100 * part / total : 0)}%`;
}

/** @param {Measured} kind @param {number} amount @returns {{size: number, name: string}} The unit that suits it. */
export function unitFor(kind, amount) {
    if (kind === "cpus")
        return {size: 1, name: amount === 1 ? "CPU" : "CPUs"};
    const power = Math.min(3, Math.floor(Math.log2(Math.max(amount, 1)) / 10));
    return {size: 1024 ** power, name: ["MiB", "GiB", "TiB", "PiB"][power]};
}

/** @param {Measured} kind @param {number} value */
export function amount(kind, value) {
    const unit = unitFor(kind, value);
    return `${number(value / unit.size)}\u00a0${unit.name}`;
}

/** @param {Measured} kind @param {number} part @param {number} total */
export function amountOf(kind, part, total) {
    return `${number(part / unitFor(kind, total).size)} of ${amount(kind, total)}`;
}

/** @param {Resources} vector */
export function resources(vector) {
    if (Object.values(vector).every(value => value === 0))
        return "None";
    const countables = Object.entries(vector)
        .filter(([name, count]) => count > 0 && name !== "cpus" && name !== "memory_mib")
        .map(([name, count]) => `${number(count)}\u00a0${name}`);
    return [amount("cpus", vector.cpus), amount("memory_mib", vector.memory_mib), ...countables].join(", ");
}

/** @param {number} seconds */
export function duration(seconds) {
    if (seconds < 120)
        return `${number(seconds < 10 ? Math.max(0, Math.round(seconds * 10) / 10) : Math.round(seconds))} s`;
    return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${brief(Math.round(seconds / 360) / 10)} h`;
}

/** @param {number} time Unix seconds, as are all times here. */
export function clock(time) {
    return clockFormat.format(time * 1000);
}

/** @param {number} time */
export function day(time) {
    return dayFormat.format(time * 1000);
}

/** @param {number | null} time @returns {string} To the second today, and with its day otherwise. */
export function moment(time) {
    if (time === null)
        return "–";
    const date = new Date(time * 1000);
    const today = date.toDateString() === new Date().toDateString();
    return today ? date.toLocaleTimeString("en-GB") : `${day(time)} ${clock(time)}`;
}

/** @param {string} code Such as "node_lost". */
export function words(code) {
    return code[0].toUpperCase() + code.slice(1).replace(/_/g, " ");
}
